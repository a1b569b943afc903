"""Trains one shard's placements with every learner in use, and keeps the exchanges' pools."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Protocol
from zlib import crc32

import numpy as np

from bidshade.core.arrays import Floats, Records
from bidshade.core.controls import Rules
from bidshade.core.effects import Features, Shifter
from bidshade.core.learner import Feedback, Learner
from bidshade.learner.posteriors import Job, Named, Posteriors
from bidshade.ledger.evidence import latest_findings
from bidshade.ledger.placement_counts import Placements
from bidshade.state.recent import watch_head
from bidshade.state.summary import ExchangeSummary, Summaries

MANY_PLACEMENTS = 50  # with fewer, a move of one is too easily taken for a move of all
MOST_READINGS = 150_000  # a minute: one core learns an exchange's effects, so past this it samples


class ReadingSink(Protocol):
    """Where readings go, to teach an exchange's effects."""

    def send(
        self, exchange: int, numbers: Floats, placements: list[str], features: Sequence[Features], /
    ) -> None: ...

    def forget(self, exchange: int, /) -> None: ...


class Trainer:
    def __init__(
        self,
        posteriors: Posteriors,
        learners: Sequence[Learner],
        summaries: Summaries,
        rules: Rules,
        shifter_of: Callable[[int], Shifter],
        readings: ReadingSink,
    ) -> None:
        self._posteriors, self.learners = posteriors, learners
        self._summaries, self._rules = summaries, rules
        self.shifter_of, self.readings = shifter_of, readings

    def train(
        self,
        exchange: int,
        own: ExchangeSummary,
        placements: Placements,
        outcomes: Records,
        features: Sequence[Features | None],
        now: float,
    ) -> None:
        """`outcomes` are sorted, and index `placements`. `features` has one for each, or none."""
        if frozen := self._frozen(own, placements.names):
            thawed = ~np.isin(outcomes["placement"], frozen)
            outcomes, features = outcomes[thawed], list(compress(features, thawed))
        if not len(outcomes):
            return
        rows, outcomes["placement"] = np.unique(outcomes["placement"], return_inverse=True)
        named = [(placements.keys[row], placements.names[row]) for row in rows.tolist()]
        own.taught += len(outcomes)
        doubt = self.shifter_of(exchange).doubt if any(features) else 0.0
        feedback = self._feedback(exchange, own, doubt)
        placed = sum(part.placements for part in self._summaries.of_exchange(exchange))
        for learner in self.learners:
            job = Job(learner, exchange, self._pool(exchange, learner), now, feedback)
            pooled, readings = self._posteriors.learn(job, named, outcomes)
            self._add_to_pool(exchange, own, learner, pooled)
            if (features or placed >= MANY_PLACEMENTS) and readings[:, 1].any():
                self._send(exchange, named, outcomes, readings, features)

    def roll(self, exchange: int, own: ExchangeSummary, placements: Named, now: float) -> None:
        frozen = set(self._frozen(own, [name for _, name in placements]))
        thawed = [placement for row, placement in enumerate(placements) if row not in frozen]
        for learner in self.learners:
            job = Job(
                learner, exchange, self._pool(exchange, learner), now, self._feedback(exchange, own)
            )
            self._add_to_pool(exchange, own, learner, self._posteriors.roll(job, thawed))

    def forget(self, exchange: int, placements: Named) -> None:
        """With every learner, in use or not."""
        self._posteriors.forget(exchange, placements)

    def discount_pools(self, own: ExchangeSummary, periods: int) -> None:
        for learner in self.learners:
            discounted = _part(own, learner) * learner.pool_discount**periods
            own.pools[learner.name] = discounted.tobytes()

    def _send(
        self,
        exchange: int,
        named: Named,
        outcomes: Records,
        readings: Floats,
        features: Sequence[Features | None],
    ) -> None:
        used = np.flatnonzero(readings[:, 1])
        # By the exchange's rate, not by this batch's size, which may differ for wins and losses.
        rate = watch_head(self._summaries, exchange).bids_a_minute
        if rate > MOST_READINGS:
            luck = np.random.default_rng(crc32(readings.tobytes())).random(len(used))
            used = used[luck < MOST_READINGS / rate]
            if not len(used):
                return
        some = outcomes[used]
        numbers = np.column_stack([some["time"], np.log(some["value"]), readings[used]])
        placements = [named[row][1].decode() for row in some["placement"].tolist()]
        maps = [features[row] or {} for row in used.tolist()] if features else [{}] * len(used)
        self.readings.send(exchange, numbers, placements, maps)

    def _frozen(self, own: ExchangeSummary, names: Sequence[bytes]) -> list[int]:
        rule, by_placement = self._rules.of_exchange(own.name)
        if not rule.frozen and not by_placement:
            return []
        return [
            row for row, name in enumerate(names) if by_placement.get(name.decode(), rule).frozen
        ]

    def _feedback(self, exchange: int, own: ExchangeSummary, doubt: float = 0.0) -> Feedback:
        found = latest_findings([part.evidence for part in self._summaries.of_exchange(exchange)])
        return Feedback(found.ceiling, own.evidence.misled_until, doubt, own.evidence.in_time)

    def _pool(self, exchange: int, learner: Learner) -> Floats:
        parts = [_part(part, learner) for part in self._summaries.of_exchange(exchange)]
        pool: Floats = np.sum(parts, axis=0)
        return pool

    def _add_to_pool(
        self, exchange: int, own: ExchangeSummary, learner: Learner, pooled: Floats
    ) -> None:
        own.pools[learner.name] = (_part(own, learner) + pooled).tobytes()
        prior = learner.prior(self._pool(exchange, learner), self._feedback(exchange, own))
        own.priors[learner.name] = prior or b""
        own.prior_rank = sum(part.taught for part in self._summaries.of_exchange(exchange))


def _part(summary: ExchangeSummary, learner: Learner) -> Floats:
    stored = summary.pools.get(learner.name)
    return learner.read_pool(stored) if stored else np.zeros(learner.pool_size)
