"""Keeps a learner process running beside the server."""

import logging
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from bidshade.settings import Settings

log = logging.getLogger(__name__)
COMMAND = [sys.executable, "-P", "-m", "bidshade", "learn", "--until-stdin-closes"]
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
RESTART_SECONDS = 1


@contextmanager
def learner_child(settings: Settings) -> Iterator[None]:
    stop = Event()
    environment = ONE_THREAD | os.environ | settings.as_environment()
    keeper = Thread(target=_keep_running, args=(environment, stop))
    keeper.start()
    try:
        yield
    finally:
        stop.set()
        keeper.join()


def _keep_running(environment: dict[str, str], stop: Event) -> None:
    while not stop.is_set():
        # Leaving the block closes the child's stdin, which ends it, and waits for it.
        with subprocess.Popen(COMMAND, stdin=subprocess.PIPE, env=environment) as child:
            while child.poll() is None and not stop.wait(0.2):
                pass
        if not stop.wait(RESTART_SECONDS):
            log.error("the learner ended with status %d, and is started again", child.returncode)
