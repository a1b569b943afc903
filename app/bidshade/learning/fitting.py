"""Runs the learners over stored posteriors and publishes their tables."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from typing import get_args

import numpy as np

from bidshade.core.arrays import Floats, Records
from bidshade.core.learner import OUTCOME, Learner, Update
from bidshade.core.options import LearnerName
from bidshade.state.tables import TableChanges, encode_table, state_space, table_space
from bidshade.state.transaction import Transaction

log = logging.getLogger(__name__)
Named = Sequence[tuple[bytes, bytes]]  # placements' keys and names
_NONE = np.empty(0, OUTCOME)


class Fitter:
    """The fits of one transaction."""

    def __init__(self, transaction: Transaction, now: float) -> None:
        self._transaction, self._now = transaction, now
        self.changes: dict[str, TableChanges] = defaultdict(TableChanges)
        self.failures = 0

    def learn(
        self, learner: Learner, exchange: int, placements: Named, outcomes: Records, pool: Floats
    ) -> Floats:
        """Returns the lesson for the pool."""
        states = self._transaction.get(state_space(learner.name), [key for key, _ in placements])
        return self._fit(learner, exchange, placements, states, outcomes, pool)

    def roll(self, learner: Learner, exchange: int, placements: Named, pool: Floats) -> Floats:
        states = self._transaction.get(state_space(learner.name), [key for key, _ in placements])
        known = [placement for placement, state in zip(placements, states, strict=True) if state]
        return self._fit(learner, exchange, known, list(filter(None, states)), _NONE, pool)

    def forget(self, exchange: int, placements: Named) -> None:
        for learner in get_args(LearnerName):
            self._transaction.put(state_space(learner), [(key, None) for key, _ in placements])
            self._withdraw(learner, exchange, placements)

    def _fit(
        self,
        learner: Learner,
        exchange: int,
        placements: Named,
        states: Sequence[bytes | None],
        outcomes: Records,
        pool: Floats,
    ) -> Floats:
        """Fit all at once. If that fails, halve the batch until the failure stands alone."""
        if not placements:
            return np.zeros_like(pool)
        try:
            update = learner.update(states, outcomes, pool, self._now)
        except Exception as error:
            if len(placements) > 1:
                half = len(placements) // 2
                early, late = np.split(outcomes.copy(), [outcomes["placement"].searchsorted(half)])
                late["placement"] -= half
                return self._fit(
                    learner, exchange, placements[:half], states[:half], early, pool
                ) + self._fit(learner, exchange, placements[half:], states[half:], late, pool)
            self._give_up(learner, exchange, placements, states[0], pool, error)
            return np.zeros_like(pool)
        self._publish(learner.name, exchange, placements, update)
        return update.lesson

    def _give_up(
        self,
        learner: Learner,
        exchange: int,
        alone: Named,
        state: bytes | None,
        pool: Floats,
        error: Exception,
    ) -> None:
        """Drop the batch's outcomes. Drop the posterior too if it fails even without them."""
        self.failures += 1
        name, kind = alone[0][1].decode(), type(error).__name__  # its text might hold a value
        log.error("the %s fit of placement %r failed with %s", learner.name, name, kind)
        if state and isinstance(error, ValueError):
            try:
                learner.update([state], _NONE, pool, self._now)
            except ValueError:
                self._transaction.put(state_space(learner.name), [(alone[0][0], None)])
                self._withdraw(learner.name, exchange, alone)

    def _publish(self, learner: str, exchange: int, placements: Named, update: Update) -> None:
        keys = [key for key, _ in placements]
        self._transaction.put(state_space(learner), zip(keys, update.states, strict=True))
        tables = {
            key: encode_table(exchange, name, table)
            for (key, name), table in zip(placements, update.tables, strict=True)
            if table and name
        }
        self._transaction.put(table_space(learner), tables.items())
        self.changes[learner].written.append(b"".join(tables))
        if len(tables) < len(placements):
            self._withdraw(learner, exchange, [one for one in placements if one[0] not in tables])

    def _withdraw(self, learner: str, exchange: int, placements: Named) -> None:
        self._transaction.put(table_space(learner), [(key, None) for key, _ in placements])
        self.changes[learner].removed += [(exchange, name.decode()) for _, name in placements]
