"""A learner and Algorithm 2 in a loop, for one exchange whose outcomes are known at once."""

import numpy as np

from bidshade.core.arrays import Floats, Ints, Records
from bidshade.core.learner import Learner
from bidshade.core.prior import STARTING_TABLE
from bidshade.core.table import Table, best_bid


class OfflineBidder:
    """Placements are any integers."""

    def __init__(self, learner: Learner, seed: int = 0) -> None:
        self.learner = learner
        self.states: dict[int, bytes] = {}
        self.tables: dict[int, Table | None] = {}
        self.pool = np.zeros(learner.pool_size)
        self._prior = STARTING_TABLE
        self._period: int | None = None
        self._rng = np.random.default_rng(seed)

    def bid(self, placement: Ints, value: Floats, floor: Floats) -> tuple[Floats, Floats]:
        """Each impression's bid and predicted win rate; NaN where there is no bid."""
        tables, prior, no_bid = self.tables, self._prior, (np.nan, np.nan)
        luck = self._rng.random(len(value))
        answers = [
            best_bid(tables.get(p) or prior, v, f, None, v, u)
            or best_bid(STARTING_TABLE, v, f, None, v, u)
            or no_bid
            for p, v, f, u in zip(
                *(a.tolist() for a in (placement, value, floor, luck)), strict=True
            )
        ]
        bids, win_rates = np.array(answers).reshape(-1, 2).T
        return bids, win_rates

    def learn(self, outcomes: Records, now: float) -> None:
        """Learn `OUTCOME` records that hold real placements, and roll if a period has ended."""
        outcomes = outcomes[np.lexsort((outcomes["time"], outcomes["placement"]))]
        placements, outcomes["placement"] = np.unique(outcomes["placement"], return_inverse=True)
        self._update(placements.tolist(), outcomes, now)
        period = int(now // self.learner.period)
        if self._period is not None and period > self._period:
            self.pool *= self.learner.pool_discount ** (period - self._period)
            self._update(list(self.states), outcomes[:0], now)
        self._period = period
        self._prior = self.learner.prior(self.pool) or STARTING_TABLE

    def _update(self, placements: list[int], outcomes: Records, now: float) -> None:
        if not placements:
            return
        states = [self.states.get(placement) for placement in placements]
        update = self.learner.update(states, outcomes, self.pool, now)
        self.states.update(zip(placements, update.states, strict=True))
        self.tables.update(zip(placements, update.tables, strict=True))
        self.pool += update.lesson
