"""Placements' tables in one buffer, so that compiled code can bid on many impressions at a call."""

from itertools import repeat

import numpy as np

from bidshade.core.arrays import Ints
from bidshade.core.table import Table

PRIOR = -1  # in a placement's place: the table of those that have none


class TableArray:
    def __init__(self) -> None:
        self.buffer = bytearray()
        self._starts: dict[int, int] = {}
        self._stops: dict[int, int] = {}
        self._room: dict[int, tuple[int, int]] = {}  # a placement's longest table: start, length

    def put(self, placement: int, table: Table) -> None:
        start, room = self._room.get(placement, (0, 0))
        if len(table) > room:
            start, _ = self._room[placement] = len(self.buffer), len(table)
        self._starts[placement], self._stops[placement] = start, start + len(table)
        self.buffer[start : start + len(table)] = table

    def remove(self, placement: int) -> None:
        self._starts.pop(placement, None)
        self._stops.pop(placement, None)

    def spans(self, placements: Ints) -> Ints:
        """[placement, 2]: where its table, or else the prior, starts and stops in `buffer`."""
        listed = placements.tolist()
        found = (map(ends.get, listed, repeat(ends[PRIOR])) for ends in (self._starts, self._stops))
        return np.column_stack([np.fromiter(ends, np.int64, len(listed)) for ends in found])
