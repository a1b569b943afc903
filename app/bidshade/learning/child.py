"""Keeps a learner process running beside the server."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from subprocess import PIPE, Popen
from threading import Event, Thread
from typing import IO

from bidshade.settings import Settings

log = logging.getLogger(__name__)
COMMAND = [sys.executable, "-P", "-m", "bidshade", "learn", "--until-stdin-closes"]
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
RESTART_SECONDS = 1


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
        # Leaving the block closes the child's stdin, which ends it, and waits for it.
        with Popen(COMMAND, stdin=PIPE, stdout=PIPE, env=environment) as child:
            Thread(target=_await_word, args=(child.stdout, warm), daemon=True).start()
            while child.poll() is None and not stop.wait(0.2):
                pass
        if not stop.wait(RESTART_SECONDS):
            log.error("the learner ended with status %d, and is started again", child.returncode)


def _await_word(output: IO[bytes], warm: Event) -> None:
    os.read(output.fileno(), 100)
    warm.set()
