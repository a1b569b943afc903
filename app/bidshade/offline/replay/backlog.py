"""Holds a placement's outcomes until they are worth a fit, which costs as much as 100 rows do."""

import numpy as np

from bidshade.core.arrays import Ints, Records, joined
from bidshade.core.learner import OUTCOME

GROWTH = 6  # a fit is due when outcomes have grown by this part,
WORTH_A_FIT = 256  # or by this many,
SURPRISE = 2.0  # or when their wins are this many standard deviations from the usual rate
LONGEST_WAIT = 3 * 3600  # seconds
MOST_WAITING = 131_072


class Backlog:
    def __init__(self, placements: int, features: int) -> None:
        self._features: Ints = np.empty((0, features), np.int32)
        self._held: Records = np.empty(0, OUTCOME)
        self._waiting, self._wins, self._seen, self._usual = np.zeros((4, placements))

    def due(self, news: list[Records], features: list[Ints], now: float) -> tuple[Records, Ints]:
        """Takes in `OUTCOME` records with their features, and gives back those to learn now."""
        for outcomes in news:
            np.add.at(self._waiting, outcomes["placement"], 1.0)
            np.add.at(self._wins, outcomes["placement"], outcomes["won"].astype(np.float64))
        held = joined([self._held, *news])
        placements = held["placement"].copy()
        at = np.concatenate([outcomes["placement"] for outcomes in news])
        waiting, usual = self._waiting[at], self._usual[at]
        ripe = waiting >= np.minimum(self._seen[at] // GROWTH, WORTH_A_FIT)
        spread = np.sqrt(waiting * usual * (1 - usual) + 1)
        ripe |= np.abs(self._wins[at] - waiting * usual) > SURPRISE * spread
        overdue = placements[(held["time"] <= now - LONGEST_WAIT) | (len(held) > MOST_WAITING)]
        at = np.union1d(at[ripe], overdue)

        waiting = self._waiting[at]
        memory = np.minimum(self._seen[at], WORTH_A_FIT / 2)
        self._usual[at] = (self._usual[at] * memory + self._wins[at]) / (memory + waiting)
        self._seen[at] += waiting
        self._waiting[at] = self._wins[at] = 0
        due = self._waiting[placements] == 0
        numbers = np.concatenate([self._features, *features])
        self._held, self._features = held.compress(~due), numbers.compress(~due, axis=0)
        return held.compress(due), numbers.compress(due, axis=0)
