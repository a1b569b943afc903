"""Keeps a learner process running beside the server."""

import logging
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from subprocess import Popen
from threading import Event, Thread

from bidshade.settings import Settings

log = logging.getLogger(__name__)
COMMAND = [sys.executable, "-P", "-m", "bidshade", "learn", "--until-stdin-closes"]
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
RESTART_SECONDS = 1
POLL_SECONDS = 0.2


@contextmanager
def learner_child(settings: Settings) -> Iterator[Event]:
    """Yields an event that is set once the learner has compiled, or has failed to."""
    warm, stop = Event(), Event()
    environment = ONE_THREAD | os.environ | settings.as_environment()
    keeper = Thread(target=_keep_running, args=(environment, warm, stop))
    keeper.start()
    try:
        yield warm
    finally:
        stop.set()
        keeper.join()


def _keep_running(environment: dict[str, str], warm: Event, stop: Event) -> None:
    while not stop.is_set():
        # The child's stdin is a socket: it says there that it is warm, and ends when that closes.
        ours, theirs = socket.socketpair()
        with Popen(COMMAND, stdin=theirs.fileno(), env=environment) as child, ours:
            theirs.close()
            ours.settimeout(POLL_SECONDS)
            while not stop.is_set():
                with suppress(TimeoutError):
                    word = ours.recv(1)
                    warm.set()
                    if not word:
                        break
        if not stop.wait(RESTART_SECONDS):
            log.error("the learner ended with status %d, and is started again", child.returncode)
