"""Runs the learners over stored posteriors and publishes their tables."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import NamedTuple, get_args

import numpy as np

from bidshade.core.arrays import Floats, Records
from bidshade.core.learner import (
    GOOD_TABLE,
    NEW_TABLE,
    NO_TABLE,
    OUTCOME,
    Feedback,
    Learner,
    Update,
)
from bidshade.core.options import LearnerName
from bidshade.core.store_keys import state_space, table_space, young_space
from bidshade.errors import NewerFormat
from bidshade.state.tables import TableChanges, encode_table
from bidshade.state.transaction import Transaction

log = logging.getLogger(__name__)
Named = Sequence[tuple[bytes, bytes]]  # placements' keys and names
LEAST_OUTCOMES = 3  # for a table: with fewer the prior bids as well, and costs the servers nothing
_NONE = np.empty(0, OUTCOME)


class Job(NamedTuple):
    learner: Learner
    exchange: int
    pool: Floats
    now: float
    feedback: Feedback


class Posteriors:
    """The fits of one transaction. `learn` and `roll` return what to add to the pool."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self.changes: dict[str, TableChanges] = defaultdict(TableChanges)
        self.failures = 0
        # Outcomes so far, for those in the fit that had no table.
        self._young: dict[bytes, int] = {}

    def learn(self, job: Job, placements: Named, outcomes: Records) -> tuple[Floats, Floats]:
        """Also returns the outcomes' readings, with no precision where there is none."""
        states, space = self._states(job, placements), young_space(job.learner.name)
        rows = [row for row, state in enumerate(states) if state is None]
        keys = [placements[row][0] for row in rows]
        taught = np.bincount(outcomes["placement"], outcomes["weight"], len(placements))
        self._young = {}
        for row, key, record in zip(rows, keys, self._transaction.get(space, keys), strict=True):
            states[row] = record[1:] if record else None
            self._young[key] = max((record[0] if record else 0) + round(taught[row]), 0)
        return self._fit(job, placements, states, outcomes)

    def roll(self, job: Job, placements: Named) -> Floats:
        """Young posteriors are left out. They catch up when they are next taught."""
        states, self._young = self._states(job, placements), {}
        known = [placement for placement, state in zip(placements, states, strict=True) if state]
        return self._fit(job, known, list(filter(None, states)), _NONE)[0]

    def forget(self, exchange: int, placements: Named) -> None:
        for learner in get_args(LearnerName):
            self._erase(learner, exchange, placements)

    def checkpoint(self) -> Callable[[], None]:
        """A function that takes back the changes of tables that are noted from now on."""
        changes = deepcopy(self.changes)
        return lambda: setattr(self, "changes", changes)

    def _states(self, job: Job, placements: Named) -> list[bytes | None]:
        return self._transaction.get(state_space(job.learner.name), [key for key, _ in placements])

    def _fit(
        self, job: Job, placements: Named, states: Sequence[bytes | None], outcomes: Records
    ) -> tuple[Floats, Floats]:
        """Fit all at once. If that fails, halve the batch until the failure stands alone."""
        nothing = np.zeros_like(job.pool), np.zeros((len(outcomes), 2))
        if not placements:
            return nothing
        needs = np.array([self._need(*placement) for placement in placements])
        try:
            update = job.learner.update(states, outcomes, job.pool, job.now, job.feedback, needs)
        except NewerFormat:
            raise  # the outcomes stay in the log, for a learner that can read the state
        except Exception as error:
            if len(placements) == 1:
                self._give_up(job, placements, states[0], error)
                return nothing
            half = len(placements) // 2
            early, late = np.split(outcomes.copy(), [outcomes["placement"].searchsorted(half)])
            late["placement"] -= half
            first = self._fit(job, placements[:half], states[:half], early)
            second = self._fit(job, placements[half:], states[half:], late)
            return first[0] + second[0], np.concatenate([first[1], second[1]])
        self._publish(job.learner.name, job.exchange, placements, update, rolled=not len(outcomes))
        return update.pooled, nothing[1] if update.readings is None else update.readings

    def _need(self, key: bytes, name: bytes) -> int:
        if key not in self._young:
            return GOOD_TABLE
        # Servers find a table by its placement's name, which may not have come yet.
        return NEW_TABLE if name and self._young[key] >= LEAST_OUTCOMES else NO_TABLE

    def _give_up(self, job: Job, alone: Named, state: bytes | None, error: Exception) -> None:
        """Drop the batch's outcomes. Drop the posterior too if it fails even without them."""
        self.failures += 1
        name, kind = alone[0][1].decode(), type(error).__name__  # its text might hold a value
        log.error("the %s fit of placement %r failed with %s", job.learner.name, name, kind)
        if state and isinstance(error, ValueError):
            try:
                job.learner.update([state], _NONE, job.pool, job.now)
            except ValueError:
                self._erase(job.learner.name, job.exchange, alone)

    def _erase(self, learner: str, exchange: int, placements: Named) -> None:
        for space in (state_space(learner), young_space(learner)):
            self._transaction.put(space, [(key, None) for key, _ in placements])
        self._withdraw(learner, exchange, placements)

    def _publish(
        self, learner: str, exchange: int, placements: Named, update: Update, *, rolled: bool
    ) -> None:
        keys = [key for key, _ in placements]
        states = dict(zip(keys, update.states, strict=True))
        young: dict[bytes, bytes | None] = {}
        for key, name in placements:
            if (taught := self._young.get(key)) is not None:
                waits = self._need(key, name) == NO_TABLE
                young[key] = bytes([min(taught, 255)]) + states.pop(key) if waits else None
        self._transaction.put(young_space(learner), young.items())
        self._transaction.put(state_space(learner), states.items())
        tables = {
            key: encode_table(exchange, name, table)
            for (key, name), table in zip(placements, update.tables, strict=True)
            if table and name and key in states
        }
        self._transaction.put(table_space(learner), tables.items())
        changes = self.changes[learner]
        (changes.rolled if rolled else changes.written).append(b"".join(tables))
        each = zip(placements, update.tables, strict=True)
        if bare := [one for one, table in each if table is None and one[0] in states]:
            self._withdraw(learner, exchange, bare)

    def _withdraw(self, learner: str, exchange: int, placements: Named) -> None:
        self._transaction.put(table_space(learner), [(key, None) for key, _ in placements])
        self.changes[learner].removed += [(exchange, name.decode()) for _, name in placements]
