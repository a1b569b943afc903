"""Programs, ports and waiting."""

import os
import random
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

HOST = "127.0.0.1"
CHECKOUT = Path(__file__).parents[2]
_handed_out = set()


def tool(name):
    folders = [CHECKOUT / ".tools/bin", Path(sys.executable).parent, os.environ["PATH"]]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    if not found:
        reason = f"{name} is not installed; scripts/install-test-tools installs it"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    return found


def output_of(*command, **how):
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, **how)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def free_port():
    """Below the ephemeral range, so that no client takes it while its server is down."""
    while True:
        port = random.SystemRandom().randrange(12000, 32000)
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
        if port not in _handed_out:
            _handed_out.add(port)
            return port


def wait_for(condition, seconds=90, ignoring=()):
    """The first true result of `condition`. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if result := condition():
                return result
        except ignoring:
            if time.monotonic() > deadline:
                raise
        assert time.monotonic() <= deadline, f"still {result!r} after {seconds} s"
        time.sleep(0.02)
