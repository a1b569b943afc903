"""How fast tables are fetched. Requests wait for the interpreter while a slice is being read."""

import time
from collections.abc import Collection
from typing import NamedTuple

from bidshade.serving.catalog import Catalog


class Pace(NamedTuple):
    tables: int
    rest: float  # seconds


LEISURELY = Pace(12, 0.0015)  # in an idle process
BRISK = Pace(32, 0.0015)
FLAT_OUT = Pace(1024, 0.0)
LATE_SECONDS = 1.5  # with tables this far behind, fresh bids matter more than quick ones
LEAST_SPARE = 0.1  # even a process with no time to spare must finish a reload


class Pacing:
    def __init__(self) -> None:
        self._then, self._cpu_then = time.monotonic(), time.process_time()

    def fetch_a_slice(self, catalogs: Collection[Catalog]) -> float | None:
        """Returns how long to leave requests alone for, or None if there was nothing to fetch."""
        spare = self._spare()
        if pressed := [catalog for catalog in catalogs if catalog.pressed]:
            catalog = min(pressed, key=lambda one: one.matched_at)
            pace = _hurried(time.monotonic() - catalog.matched_at)
        elif busy := [catalog for catalog in catalogs if catalog.busy]:
            catalog, pace = busy[0], Pace(LEISURELY.tables, LEISURELY.rest / spare)
        else:
            return None
        catalog.fetch(pace.tables)
        return pace.rest

    def _spare(self) -> float:
        """The share of a core that the process has left unused since the last slice."""
        now, cpu = time.monotonic(), time.process_time()
        elapsed, used = now - self._then, cpu - self._cpu_then
        self._then, self._cpu_then = now, cpu
        return max(1 - used / elapsed, LEAST_SPARE) if elapsed else LEAST_SPARE


def _hurried(behind: float) -> Pace:
    """Rests shrink as tables fall behind, so that a burst is spread until the learner's next."""
    patience = 1 - behind / LATE_SECONDS
    return Pace(BRISK.tables, BRISK.rest * patience) if patience > 0 else FLAT_OUT


def fetch_everything(catalog: Catalog) -> None:
    while catalog.busy:
        catalog.fetch(FLAT_OUT.tables)
