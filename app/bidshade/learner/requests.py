"""What operators ask of a shard: to learn from an auction log, or to forget what it learned."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress, repeat

import numpy as np
from msgspec import msgpack

from bidshade.core.effects import Entry
from bidshade.core.learner import OUTCOME
from bidshade.core.store_keys import (
    HISTORY_SPACE,
    LEDGER_SPACE,
    PLACEMENTS_SPACE,
    ledger_key,
    placement_key,
)
from bidshade.learner.placement_limit import PlacementLimit
from bidshade.learner.train import Trainer
from bidshade.ledger.delays import WinDelays
from bidshade.ledger.evidence import Evidence, Findings, latest_findings
from bidshade.ledger.ledger import Ledger
from bidshade.ledger.placement_counts import Placements, split_records
from bidshade.ledger.price_trust import PriceCheck
from bidshade.state.entries import History, Part
from bidshade.state.summary import ExchangeSummary, Summaries
from bidshade.state.transaction import Transaction


@dataclass(frozen=True)
class Requests:
    transaction: Transaction
    summaries: Summaries
    ledgers: Mapping[int, Ledger]
    trainer: Trainer
    placement_limit: PlacementLimit
    now: float

    def carry_out(self, exchange: int, own: ExchangeSummary, parts: list[Part]) -> None:
        for part in parts:
            if part.history:
                self._train_on_history(exchange, own, part.history, part.names or {})
            if part.reset is not None:
                key = placement_key(part.reset)
                if record := self.transaction.get_one(PLACEMENTS_SPACE, key):
                    self._reset(exchange, {key: record})
            if part.reset_all:
                self._reset_all(exchange, own)

    def _train_on_history(
        self, exchange: int, own: ExchangeSummary, history: History, names: Mapping[int, str]
    ) -> None:
        if self.transaction.get_one(HISTORY_SPACE, history.digest):
            return
        self.transaction.put(HISTORY_SPACE, [(history.digest, b"1")])
        outcomes = np.frombuffer(history.outcomes, OUTCOME)
        order = np.lexsort((outcomes["time"], outcomes["placement"]))
        outcomes, features = outcomes[order], []
        if history.features:
            given = msgpack.decode(history.features, type=list[dict[str, Entry] | None])
            features = [given[row] for row in order]
        each = map(names.__getitem__, outcomes["placement"].tolist()), features or repeat(None)
        outcomes["shift"] = list(map(self.trainer.shifter_of(exchange).shift, *each))
        outcomes["time"] = np.minimum(outcomes["time"], self.now)
        admit = self.placement_limit.admitting(outcomes["placement"].astype(np.uint64), self.now)
        ids, outcomes["placement"] = np.unique(outcomes["placement"], return_inverse=True)
        taught = Placements(
            self.transaction, exchange, ids.astype(np.uint64), names, admit, self.now
        )
        taught.save()
        own.placements += taught.added
        # Rolled only as far as the chunk goes, or the chunks after it would never be discounted.
        until, kept = outcomes["time"].max(), taught.kept[outcomes["placement"]]
        self.trainer.train(
            exchange, own, taught, outcomes[kept], list(compress(features, kept)), until
        )

    def _reset(self, exchange: int, records: dict[bytes, bytes]) -> None:
        """Forget what the exchange's placements among these have taught. Their counts stay."""
        keys, (counts, names) = list(records), split_records(list(records.values()))
        counts["surprise"] = counts["credit"] = 0
        rows = np.flatnonzero(counts["exchange"] == exchange).tolist()
        changed = [(keys[row], counts[row].tobytes() + names[row]) for row in rows]
        self.transaction.put(PLACEMENTS_SPACE, changed)
        self.trainer.forget(exchange, [(keys[row], names[row]) for row in rows])

    def _reset_all(self, exchange: int, own: ExchangeSummary) -> None:
        for page in self.transaction.pages(PLACEMENTS_SPACE):
            self._reset(exchange, page)
        parts = self.summaries.of_exchange(exchange)
        latest = latest_findings([part.evidence for part in parts])
        own.evidence = Evidence(Findings(bids=latest.bids + 1), own.evidence.bids)
        own.pools, own.priors, own.prior_rank = {}, {}, sum(part.taught for part in parts)
        self.trainer.readings.forget(exchange)
        ledger = self.ledgers[exchange]
        ledger.prices, ledger.delays = PriceCheck(), WinDelays()
        self.transaction.put_struct(LEDGER_SPACE, ledger_key(exchange), ledger)
