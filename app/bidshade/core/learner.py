"""What a learner is given and what it gives back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from bidshade.core.arrays import Floats, Ints, Records
from bidshade.core.table import Table

OUTCOME = np.dtype(
    [
        ("placement", "<i8"),  # index into the states that come with it
        ("time", "<f8"),  # of the bid, in Unix seconds
        ("value", "<f8"),  # value, floor and bid may have been rounded to float32
        ("floor", "<f8"),
        ("bid", "<f8"),
        ("price", "<f8"),  # the exact minimum bid to win; NaN if unknown, 0 if nobody else bid
        ("weight", "<f8"),  # 1, or -1 to take back an earlier outcome that a later notice changed
        ("won", "?"),
        ("silent", "?"),  # no notice said that it won, or lost on price
        ("shift", "<f4"),  # what its features add to the log price
    ],
    align=True,
)
# A placement needs a table whatever it had, or only if its last has fallen behind, or none yet.
NEW_TABLE, GOOD_TABLE, NO_TABLE = range(3)
UNCHANGED: Table = b""
USUAL_SLOPE = 1.8  # of the probit of the win rate, in the log bid


@dataclass(frozen=True)
class Update:
    states: list[bytes]
    tables: list[Table | None]  # None while the exchange's prior should answer
    pooled: Floats  # to add to the exchange's pool
    # For each outcome, the log price that it points to and the precision of that. See `effects`.
    readings: Floats | None = None


class Feedback(NamedTuple):
    """What the ledger has found of an exchange's feedback."""

    ceiling: float = 1.0  # the share of bids that can be heard to win at any price
    misled_until: float = -math.inf  # bids until this time may have taught false prices
    shift_doubt: float = 0.0  # the variance of the error in outcomes' shifts
    in_time: float = 1.0  # the share of wins that come before their bids are learned from


HONEST = Feedback()


class Learner(Protocol):
    """Turns outcomes into win-rate tables. It is pure: the same arguments give the same result.

    A state is one placement's posterior, as bytes that begin with a format version. A pool is what
    an exchange's placements have taught: the sum of their `pooled`, multiplied by `pool_discount`
    each period. Being a sum, it can be kept in parts by learners that never meet.
    """

    name: str
    period: float
    pool_size: int
    pool_discount: float

    def update(
        self,
        states: Sequence[bytes | None],
        outcomes: Records,
        pool: Floats,
        now: float,
        feedback: Feedback = HONEST,
        needs: Ints | None = None,
    ) -> Update:
        """Learn one exchange's outcomes, then roll each state forward to the period of `now`.

        Outcomes are sorted by placement, then by time. A state is None for a new placement. With no
        outcomes this is the hourly roll, and repeating it within a period changes no state. Raises
        `NewerFormat` for a state from a later release, and `ValueError` for a corrupt one.

        `needs` says what each placement needs, by default `NEW_TABLE`. For the other needs, its
        table may be `UNCHANGED`.
        """

    def read_pool(self, stored: bytes) -> Floats:
        """A pool from its bytes, of any format."""

    def prior(self, pool: Floats, feedback: Feedback = HONEST) -> Table | None:
        """The table for an exchange's unseen placements, or None if the pool says too little."""
