"""Routes each exchange's news to its ledger, its tallies and the learners."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bidshade.core.arrays import Floats, Ids
from bidshade.core.experiments import Experiment
from bidshade.core.store_keys import LEDGER_SPACE, ledger_key
from bidshade.learner.actions import actions_of, count_actions
from bidshade.learner.exchange_ledgers import ExchangeLedgers
from bidshade.learner.log_reader import news_of
from bidshade.learner.placement_limit import PlacementLimit
from bidshade.learner.requests import Requests
from bidshade.learner.retention import Retention
from bidshade.learner.tallying import Tallying
from bidshade.learner.train import Trainer
from bidshade.learner.watching import Watcher
from bidshade.ledger.details import Details
from bidshade.ledger.ledger import Ledger, News
from bidshade.ledger.marks import EPOCH
from bidshade.ledger.placement_counts import Admit
from bidshade.settings import Settings
from bidshade.state.entries import Part
from bidshade.state.summary import OTHERS, ExchangeSummary, Summaries, Summary
from bidshade.state.transaction import Transaction


@dataclass(frozen=True)
class Settler:
    transaction: Transaction
    summary: Summary
    summaries: Summaries
    trainer: Trainer
    requests: Requests
    placement_limit: PlacementLimit
    exchanges: ExchangeLedgers
    retention: Retention
    settings: Settings
    experiments: Sequence[Experiment]
    now: float

    def apply(self, news: Mapping[int, list[Part]]) -> bool:
        """Count each exchange's news. Returns whether more bids are due than one step takes."""
        more, ledgers, overflow = False, self.exchanges.ledgers, []
        tallying = Tallying(
            self.transaction, self.summary, self.settings, self.experiments, self.now
        )
        for exchange, parts in news.items():
            own = self._own(exchange) if exchange in ledgers else self.summary.others
            given = news_of(parts)
            countable = self.retention.countable(exchange, given)
            self._count_cases(own, {"past_horizon": len(given.notices) - len(countable.notices)})
            if own is not self.summary.others:
                own.name = own.name or max((part.exchange_name for part in parts), default="")
            self._count_actions(own, parts, tallying)
            for ledger, some in self.exchanges.divide(exchange, countable):
                if ledger == OTHERS:
                    overflow.append(some)
                else:
                    more |= self._settle(exchange, ledgers[exchange], some, tallying)
                    self.requests.carry_out(exchange, own, parts)
        if overflow:
            bids = np.concatenate([some.bids for some in overflow])
            notices = np.concatenate([some.notices for some in overflow])
            labels = {key: one for some in overflow for key, one in some.details.labels.items()}
            together = News(bids, notices, {}, Details({}, labels))
            more |= self._settle(OTHERS, self.exchanges.others(), together, tallying)
        tallying.finish()
        return more

    def forget_old(self, exchange: int) -> None:
        """Forget old bids, and the exchange itself once it is idle and nothing is left of it."""
        ledger, own = self.exchanges.ledgers[exchange], self._own(exchange)
        if self.retention.forget(ledger, self._timing(exchange)[1], self.now):
            self.transaction.put_struct(LEDGER_SPACE, ledger_key(exchange), ledger)
        idle = self.summary.clock.idle_before(self.now, self.settings.idle_days * 86_400)
        if not (own.active_at > idle or own.placements or ledger.epochs or ledger.pending.bundles):
            self.exchanges.close(exchange)

    def _own(self, exchange: int) -> ExchangeSummary:
        if exchange == OTHERS:
            return self.summary.others
        return self.summary.exchanges.setdefault(exchange, ExchangeSummary())

    def _timing(self, exchange: int) -> tuple[float, float]:
        window, horizon = self.settings.timing(self._own(exchange).name)
        if not self._own(exchange).name:  # it could be any exchange
            horizon = max([horizon, *(self.settings.timing(n)[1] for n in self.settings.exchanges)])
        return window, horizon

    def _settle(self, exchange: int, ledger: Ledger, news: News, tallying: Tallying) -> bool:
        own = self._own(exchange)
        others = [part for part in self.summaries.of_exchange(exchange) if part is not own]
        evidence = [part.evidence for part in (own, *others)]
        admit = self._admitting(exchange, news.bids["ticket"]["subject"] >> 8)
        timing, shifter = self._timing(exchange), self.trainer.shifter_of(exchange)
        settled = ledger.step(self.transaction, news, self.now, timing, admit, evidence, shifter)
        if settled is None:
            return False
        new_bids = settled.tickets["time"][settled.changes["bids"] > 0]
        self.retention.renew(ledger, np.unique(new_bids // EPOCH).tolist())
        self.transaction.put_struct(LEDGER_SPACE, ledger_key(exchange), ledger)
        own.placements += settled.placements.added
        self._count_cases(own, settled.cases)
        for name, amount in settled.trials.items():
            own.totals[name] = own.totals.get(name, 0.0) + amount
        tallying.add_bids(settled)
        self._add_totals(own, settled.changes)
        if exchange != OTHERS:
            learned = settled.placements, settled.outcomes, settled.features
            self.trainer.train(exchange, own, *learned, self.now)
            watcher = Watcher(self.transaction, self.summary, self.summaries, self.now)
            watcher.count(exchange, settled.ripe)
        return settled.more

    def _admitting(self, exchange: int, mentions: Ids) -> Admit:
        if exchange == OTHERS:
            return lambda _, new: np.zeros_like(new)
        return self.placement_limit.admitting(mentions, self.now)

    def _count_cases(self, own: ExchangeSummary, cases: Mapping[str, int]) -> None:
        if any(cases.values()):
            own.cases = dict(Counter(own.cases) + Counter(cases))

    def _count_actions(self, own: ExchangeSummary, parts: list[Part], tallying: Tallying) -> None:
        if any(part.actions or part.labelled for part in parts):
            actions, labels, maps = actions_of(parts)
            added = count_actions(self.transaction, self.summary.expiries, actions)
            tallying.add_actions(actions["ticket"], labels, maps, added)
            self._add_totals(own, added)

    def _add_totals(self, own: ExchangeSummary, changes: Mapping[str, Floats]) -> None:
        for name, amounts in changes.items():
            own.totals[name] = own.totals.get(name, 0.0) + float(amounts.sum())
