"""The `Learner` that the service runs: states in, states and tables out."""

import struct
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from bidshade.core.arrays import Floats, Ints, Records
from bidshade.core.learner import Update
from bidshade.core.options import LearnerOptions
from bidshade.core.table import Table
from bidshade.errors import NewerFormat
from bidshade.learners.bayesmab import live
from bidshade.learners.bayesmab.algorithm1 import WEIGHTS
from bidshade.learners.compiled import pack_tables

FORMAT = 1
SIGNATURE = bytes([FORMAT]) + b"bayesMB"  # fills a state's first cell
KAPPA = 0.5
JITTER = 0.0
_read_header = struct.Struct(f"<{live.HEADER}d").unpack_from


class BayesMAB:
    """The paper's method. Placements share nothing, so the pool is empty."""

    name = "bayesmab"
    pool_size = 0
    pool_discount = 1.0

    def __init__(self, options: LearnerOptions) -> None:
        self.period = float(options.period)
        self.kappa = options.kappa or KAPPA
        self.arms = options.arms
        self.weight = WEIGHTS[options.weight]

    def update(
        self, states: Sequence[bytes | None], outcomes: Records, pool: Floats, now: float
    ) -> Update:
        starts = np.cumsum([0, *map(_checked_size, states)])
        cells = np.frombuffer(b"".join(filter(None, states)))
        cells, starts, curves, sizes = live.advance(
            cells,
            starts,
            np.require(outcomes, requirements=["C", "A", "W"]),
            float(now),
            self.period,
            self.kappa,
            self.arms,
            self.weight,
        )
        cells[starts[:-1] + live.VERSION] = np.frombuffer(SIGNATURE)
        packed = cells[: starts[-1]].tobytes()
        new_states = [packed[first:last] for first, last in pairwise((8 * starts).tolist())]
        return Update(new_states, _tables(curves, sizes), np.zeros(0))

    def prior(self, pool: Floats) -> Table | None:
        return None


def _checked_size(state: bytes | None) -> int:
    """A state's number of cells. Compiled code trusts the header, so it is checked here."""
    if state is None:
        return 0
    if state[1:8] == SIGNATURE[1:] and state[0] > FORMAT:
        raise NewerFormat(f"this bayesmab state has format {state[0]}; this release reads {FORMAT}")
    if state[:8] == SIGNATURE and len(state) >= 8 * live.HEADER:
        header = _read_header(state)
        arms, seen = header[live.ARMS], header[live.SEEN]
        if 0 <= arms <= 255 and 0 <= seen < (np.inf if arms else live.SAMPLE):
            size = live.state_size(int(arms), seen)
            if len(state) == 8 * size:
                return size
    raise ValueError("this is not a whole bayesmab state")


def _tables(curves: Floats, sizes: Ints) -> list[Table | None]:
    tables: list[Table | None] = [None] * len(sizes)
    for size in np.unique(sizes[sizes > 0]):
        chosen = np.flatnonzero(sizes == size)
        prices, rates, deviations = curves[:, chosen, None, :size]
        packed = pack_tables(prices, rates[:, :, None], deviations, jitter=JITTER)
        for index, table in zip(chosen.tolist(), packed, strict=True):
            tables[index] = table
    return tables
