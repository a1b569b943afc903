"""What a client has done, for the bidder's own metrics."""

from collections import Counter
from threading import Lock
from typing import NamedTuple


class Stats(NamedTuple):
    answered: int = 0  # impressions that the service answered in time
    fallbacks: int = 0  # impressions that it didn't
    late: int = 0  # bids that came too late, and were reported as never sent
    delivered: int = 0  # notices and actions that the service has stored
    rejected: int = 0  # those that it refused
    dropped: int = 0  # those that found the queue full, or were still in it at the close
    retries: int = 0  # batches that had to be sent again
    queued: int = 0  # notices and actions that are waiting now


class Tally:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._lock = Lock()

    def add(self, name: str, amount: int = 1) -> None:
        with self._lock:
            self._counts[name] += amount

    def stats(self, queued: int) -> Stats:
        with self._lock:
            return Stats(**self._counts, queued=queued)
