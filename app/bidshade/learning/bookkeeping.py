"""Routes each exchange's news to its ledger, its tallies and the learners."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import msgpack

from bidshade.core.arrays import Floats, Records
from bidshade.core.experiments import Experiment
from bidshade.core.learner import OUTCOME
from bidshade.core.records import ACTION, placement_key
from bidshade.learning.actions import count_actions
from bidshade.learning.inbox import Inbox, news_of
from bidshade.learning.teaching import Teacher
from bidshade.ledger import placements
from bidshade.ledger.ledger import Ledger
from bidshade.ledger.waiting import Waiting
from bidshade.settings import Settings
from bidshade.state.entries import History, Part
from bidshade.state.history import HISTORY_SPACE
from bidshade.state.summary import ExchangeSummary, Summaries, Summary
from bidshade.state.tallies import add_tallies
from bidshade.state.transaction import Transaction

LEDGER_SPACE = "ledgers"


def read_ledgers(reader: Transaction) -> dict[int, Ledger]:
    return {
        int.from_bytes(key): msgpack.decode(record, type=Ledger)
        for page in reader.pages(LEDGER_SPACE)
        for key, record in page.items()
    }


@dataclass(frozen=True)
class Bookkeeper:
    transaction: Transaction
    summary: Summary
    summaries: Summaries
    teacher: Teacher
    settings: Settings
    experiments: Sequence[Experiment]
    now: float

    def apply(self, ledgers: dict[int, Ledger], inbox: Inbox) -> bool:
        """Returns whether more bids are due than one step takes."""
        for exchange in inbox.parts.keys() - ledgers.keys():
            known = self.summaries.exchange_ids()
            if exchange in known or len(known) < self.settings.max_exchanges:
                ledgers[exchange] = Ledger(Waiting(exchange))
                self.summary.exchanges.setdefault(exchange, ExchangeSummary())
        more = False
        for exchange, ledger in list(ledgers.items()):
            parts = inbox.parts.get(exchange, [])
            own = self.summary.exchanges.setdefault(exchange, ExchangeSummary())
            own.name = own.name or max((part.exchange_name for part in parts), default="")
            more |= self._settle(exchange, own, ledger, parts)
            self._count_actions(own, b"".join([part.actions for part in parts]))
            for part in parts:
                if part.history:
                    self._teach_history(exchange, own, part.history, part.names or {})
                if part.reset is not None:
                    self._reset(exchange, part.reset)
            if not (own.placements or ledger.epochs or ledger.waiting.bundles):
                del ledgers[exchange], self.summary.exchanges[exchange]
                self.transaction.put(LEDGER_SPACE, [(exchange.to_bytes(4), None)])
        return more

    def _settle(
        self, exchange: int, own: ExchangeSummary, ledger: Ledger, parts: list[Part]
    ) -> bool:
        everywhere = self.summaries.of_exchange(exchange)
        hearing = ledger.hearing
        hearing.hear(
            max(part.heard_until for part in everywhere),
            max(self.summary.trusted_from, *(part.trusted_from for part in everywhere)),
            self.now,
        )
        window, horizon = self.settings.timing(own.name)
        settled = ledger.step(
            self.transaction, news_of(parts), self.now, window, horizon, self._room()
        )
        own.heard_until, own.trusted_from = hearing.heard_until, hearing.trusted_from
        own.paused = hearing.paused
        if ledger.forget(self.transaction, self.now, horizon) or settled:
            self.transaction.put(LEDGER_SPACE, [(exchange.to_bytes(4), msgpack.encode(ledger))])
        if settled is None:
            return False
        own.placements += settled.placements.added
        own.cases = dict(Counter(own.cases) + Counter(settled.cases))
        self._tally(own, settled.tickets, settled.changes)
        self.teacher.teach(exchange, own, settled.placements, settled.outcomes, self.now)
        return settled.more

    def _count_actions(self, own: ExchangeSummary, records: bytes) -> None:
        if records:
            actions = np.frombuffer(records, ACTION)
            added = count_actions(self.transaction, self.summary.expiries, actions)
            self._tally(own, actions["ticket"], added)

    def _tally(self, own: ExchangeSummary, tickets: Records, changes: Mapping[str, Floats]) -> None:
        add_tallies(self.transaction, self.summary.expiries, self.experiments, tickets, changes)
        for name, amounts in changes.items():
            own.totals[name] = own.totals.get(name, 0.0) + float(amounts.sum())

    def _teach_history(
        self, exchange: int, own: ExchangeSummary, history: History, names: Mapping[int, str]
    ) -> None:
        if self.transaction.get_one(HISTORY_SPACE, history.digest):
            return
        self.transaction.put(HISTORY_SPACE, [(history.digest, b"1")])
        outcomes = np.frombuffer(history.outcomes, OUTCOME)
        outcomes = outcomes[np.lexsort((outcomes["time"], outcomes["placement"]))]
        outcomes["time"] = np.minimum(outcomes["time"], self.now)
        ids, outcomes["placement"] = np.unique(outcomes["placement"], return_inverse=True)
        taught = placements.Placements(
            self.transaction, exchange, ids.astype(np.uint64), names, self._room(), self.now
        )
        taught.save()
        own.placements += taught.added
        # Rolled only as far as the chunk goes, or the chunks after it would never be discounted.
        until, kept = outcomes["time"].max(), taught.kept[outcomes["placement"]]
        self.teacher.teach(exchange, own, taught, outcomes[kept], until)

    def _reset(self, exchange: int, placement: int) -> None:
        key = placement_key(placement)
        if record := self.transaction.get_one(placements.SPACE, key):
            counts, (name,) = placements.split_records([record])
            counts["run"] = counts["silent_run"] = counts["usual_run"] = 0
            self.transaction.put(placements.SPACE, [(key, counts.tobytes() + name)])
            self.teacher.fitter.forget(exchange, [(key, name)])

    def _room(self) -> int:
        return self.settings.max_placements - self.summaries.placements()
