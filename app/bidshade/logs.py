"""Log lines."""

import logging
import math
import time


def configure_logging() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("bidshade").setLevel(logging.INFO)


class Trouble:
    """Reports a lasting fault when it begins and when it ends, not at each retry."""

    def __init__(self, log: logging.Logger, activity: str) -> None:
        self._log, self._activity = log, activity
        self.ongoing = False
        self.count = 0
        self.last_met = -math.inf

    def met(self, error: Exception, *, expected: bool = True) -> None:
        if not self.ongoing:
            trace = None if expected else error
            self._log.error(
                "%s failed, and will be retried: %s", self._activity, error, exc_info=trace
            )
        self.ongoing = True
        self.count += 1
        self.last_met = time.monotonic()

    def passed(self) -> None:
        if self.ongoing:
            self._log.info("%s works again", self._activity)
        self.ongoing = False
