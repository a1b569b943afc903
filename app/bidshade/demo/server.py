"""A throw-away `bidshade serve` on loopback."""

import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from bidshade.errors import UserError

HOST = "127.0.0.1"
PATIENCE_SECONDS = 120


@contextmanager
def temporary_server(learner: str) -> Iterator[tuple[str, str]]:
    """Gives its URL and admin key. No setting is inherited, so no real store is touched."""
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    key = secrets.token_urlsafe(12)
    environment = {
        n: text for n, text in os.environ.items() if not n.upper().startswith("BIDSHADE_")
    }
    with TemporaryDirectory(prefix="bidshade-demo-") as folder:
        log = Path(folder, "log")
        command = [sys.executable, "-P", "-m", "bidshade", "serve", "--clock=manual", "--shards=1"]
        command += [f"--host={HOST}", f"--port={port}", f"--data-dir={folder}"]
        with log.open("w") as output:
            server = subprocess.Popen(
                [*command, f"--learner={learner}"],
                env=environment | {"BIDSHADE_ADMIN_KEY": key},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        try:
            _wait_until_listening(server, port, log)
            yield f"http://{HOST}:{port}", key
        finally:
            server.terminate()
            server.wait()


def _wait_until_listening(server: "subprocess.Popen[bytes]", port: int, log: Path) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection((HOST, port), 1):
            return
        time.sleep(0.05)
    last_words = log.read_text(errors="replace").strip().rpartition("\n")[2]
    raise UserError(f"the demo's server did not start: {last_words}")
