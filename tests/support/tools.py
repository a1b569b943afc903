"""Programs that tests run, which scripts/install-test-tools installs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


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
