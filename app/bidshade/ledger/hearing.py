"""Whether an exchange's silence means a loss, or only that its notices are not reaching us.

A silent bid is believed once a notice has come for a bid at least as recent. Until then it waits.
When so many wait that chance can't explain it, learning from silence pauses and they are dropped.
"""

import math

import numpy as np
from msgspec import Struct, field

from bidshade.core.arrays import Ints

MISSING_NOTICES = 12  # expected but unheard: by chance, about once in 160,000 runs
MEMORY = 2000  # bids or wins, for the running estimates
# Bids are learned from when most of their wins have come, or nearly all if that is soon enough.
MOST, NEARLY_ALL, SOON = 0.7, 0.9, 900
DELAYS = 1.25 ** np.arange(56)  # seconds, up to two days


class Hearing(Struct, array_like=True):
    heard_until: int = 0  # time of the latest bid that has had a notice
    trusted_from: int = 0  # silence of bids before this time is not believed
    dropped_until: int = 0  # while paused, time of the latest bid dropped; otherwise 0
    answered: float = 0.0
    asked: float = 0.0
    delays: list[float] = field(default_factory=lambda: [0.0] * len(DELAYS))
    usual_delay: float = 0.0

    @property
    def paused(self) -> bool:
        return self.dropped_until > 0

    def hear(self, heard_until: int, trusted_from: int, now: float) -> None:
        """Take in news from this shard or another. Nothing is dated after `now` for long."""
        self.heard_until = min(max(self.heard_until, heard_until), int(now) + 1)
        self.trusted_from = min(max(self.trusted_from, trusted_from), int(now) + 1)
        self.dropped_until = min(self.dropped_until, int(now))
        if self.paused and self.heard_until > self.dropped_until:
            self.dropped_until = 0
            self.trusted_from = max(self.trusted_from, self.heard_until)

    def gives_up_on(self, unconfirmed: int, latest: int) -> bool:
        """Whether to drop this many silent bids, the last made at `latest`, and pause."""
        if self.heard_until and not self.paused:
            too_many = MISSING_NOTICES * (self.asked + 2) / (self.answered + 1)
            if unconfirmed < too_many:
                return False
            self.count(too_many, 0)  # so that an exchange that seldom answers is given longer
        self.dropped_until = max(self.dropped_until, latest)
        return True

    def count(self, asked: float, answered: float) -> None:
        kept = math.exp(-asked / MEMORY)
        self.asked, self.answered = self.asked * kept + asked, self.answered * kept + answered

    def time_wins(self, delays: Ints) -> None:
        """Follow how late wins come, so that their bids are not learned as losses first."""
        counts = np.array(self.delays) * math.exp(-len(delays) / MEMORY)
        counts += np.bincount(np.searchsorted(DELAYS[:-1], delays), minlength=len(DELAYS))
        self.delays = counts.tolist()
        most, nearly_all = DELAYS[
            np.searchsorted(counts.cumsum() / counts.sum(), (MOST, NEARLY_ALL))
        ]
        self.usual_delay = float(nearly_all if nearly_all <= SOON else most)
