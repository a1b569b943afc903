"""Runs the learners over stored posteriors and publishes their tables."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, get_args

import numpy as np

from bidshade.core.arrays import Floats, Records
from bidshade.core.learner import OUTCOME, Learner, Update
from bidshade.core.options import LearnerName
from bidshade.errors import NewerFormat
from bidshade.state.tables import TableChanges, encode_table, state_space, table_space
from bidshade.state.transaction import Transaction

log = logging.getLogger(__name__)
Named = Sequence[tuple[bytes, bytes]]  # placements' keys and names
_NONE = np.empty(0, OUTCOME)


class Job(NamedTuple):
    learner: Learner
    exchange: int
    pool: Floats
    now: float


class Fitter:
    """The fits of one transaction. `learn` and `roll` return the lesson for the pool."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self.changes: dict[str, TableChanges] = defaultdict(TableChanges)
        self.failures = 0

    def learn(self, job: Job, placements: Named, outcomes: Records) -> Floats:
        return self._fit(job, placements, self._states(job, placements), outcomes)

    def roll(self, job: Job, placements: Named) -> Floats:
        states = self._states(job, placements)
        known = [placement for placement, state in zip(placements, states, strict=True) if state]
        return self._fit(job, known, list(filter(None, states)), _NONE)

    def forget(self, exchange: int, placements: Named) -> None:
        for learner in get_args(LearnerName):
            self._erase(learner, exchange, placements)

    def _states(self, job: Job, placements: Named) -> list[bytes | None]:
        return self._transaction.get(state_space(job.learner.name), [key for key, _ in placements])

    def _fit(
        self, job: Job, placements: Named, states: Sequence[bytes | None], outcomes: Records
    ) -> Floats:
        """Fit all at once. If that fails, halve the batch until the failure stands alone."""
        if not placements:
            return np.zeros_like(job.pool)
        try:
            update = job.learner.update(states, outcomes, job.pool, job.now)
        except NewerFormat:
            raise  # the outcomes stay in the log, for a learner that can read the state
        except Exception as error:
            if len(placements) == 1:
                self._give_up(job, placements, states[0], error)
                return np.zeros_like(job.pool)
            half = len(placements) // 2
            early, late = np.split(outcomes.copy(), [outcomes["placement"].searchsorted(half)])
            late["placement"] -= half
            lesson = self._fit(job, placements[:half], states[:half], early)
            return lesson + self._fit(job, placements[half:], states[half:], late)
        self._publish(job.learner.name, job.exchange, placements, update, rolled=not len(outcomes))
        return update.lesson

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
        self._transaction.put(state_space(learner), [(key, None) for key, _ in placements])
        self._withdraw(learner, exchange, placements)

    def _publish(
        self, learner: str, exchange: int, placements: Named, update: Update, *, rolled: bool
    ) -> None:
        keys = [key for key, _ in placements]
        self._transaction.put(state_space(learner), zip(keys, update.states, strict=True))
        tables = {
            key: encode_table(exchange, name, table)
            for (key, name), table in zip(placements, update.tables, strict=True)
            if table and name
        }
        self._transaction.put(table_space(learner), tables.items())
        changes = self.changes[learner]
        (changes.rolled if rolled else changes.written).append(b"".join(tables))
        if len(tables) < len(placements):
            self._withdraw(learner, exchange, [one for one in placements if one[0] not in tables])

    def _withdraw(self, learner: str, exchange: int, placements: Named) -> None:
        self._transaction.put(table_space(learner), [(key, None) for key, _ in placements])
        self.changes[learner].removed += [(exchange, name.decode()) for _, name in placements]
