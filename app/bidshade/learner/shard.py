"""One shard's step. Ledger, posteriors, tables and log position go into one commit."""

import logging
import time
import traceback
from collections import Counter
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from bidshade.core.controls import Rules
from bidshade.core.learner import Learner
from bidshade.core.store_keys import ASIDE_SPACE
from bidshade.learner.exchange_ledgers import ExchangeLedgers, read_ledgers
from bidshade.learner.isolation import PASSING, Isolation, take_set_aside
from bidshade.learner.log_reader import Unread, read_log
from bidshade.learner.placement_limit import PlacementLimit, Refused
from bidshade.learner.posteriors import Posteriors
from bidshade.learner.readings import ReadingQueue
from bidshade.learner.requests import Requests
from bidshade.learner.retention import Retention
from bidshade.learner.scheduler import Scheduler
from bidshade.learner.settle import Settler
from bidshade.learner.train import Trainer
from bidshade.learner.watching import Watcher
from bidshade.settings import Settings
from bidshade.state.closed import read_closed
from bidshade.state.effects import Shifters
from bidshade.state.entries import Part
from bidshade.state.shared import Shared
from bidshade.state.steady import SteadyClock
from bidshade.state.summary import Summaries, read_summary, write_summary
from bidshade.state.tables import write_feed
from bidshade.state.transaction import Transaction
from bidshade.store.base import Store

log = logging.getLogger(__name__)
IDLE_COMMIT_SECONDS = 10  # so that an idle shard still shows that it is being looked after


class Overtaken(Exception):
    """The shard moved on without this learner, whose copy of it is now useless."""


@dataclass(frozen=True)
class Context:
    shared: Shared
    rules: Rules
    learners: Sequence[Learner]
    summaries: Summaries
    shifters: Shifters


class Step(NamedTuple):
    transaction: Transaction
    posteriors: Posteriors
    context: Context
    now: float


class Jobs(NamedTuple):
    exchanges: ExchangeLedgers
    settler: Settler
    sweep: Callable[[], bool]


class Shard:
    """After any exception from `step`, throw the object away and load a new one."""

    def __init__(self, store: Store, number: int, settings: Settings) -> None:
        self._store, self._number, self._settings = store, number, settings
        self._clock, self._stepped_at = SteadyClock(), time.monotonic()
        self._new_placements, self._new_exchanges = Refused(), Refused()
        reader = Transaction.begin(store, number)
        self._has_set_aside = bool(reader.everything(ASIDE_SPACE))
        self._load(reader)

    def step(self, context: Context) -> bool:
        """Do what is due, up to a bounded amount. Returns whether more is due."""
        if not self._has_set_aside:
            try:
                return self._step(context, self._do_all)
            except (Overtaken, *PASSING):
                raise
            except Exception as error:
                # Its text might hold a value.
                where = "".join(traceback.format_tb(error.__traceback__))
                log.error("shard %d met a %s at\n%s", self._number, type(error).__name__, where)
            self._load(Transaction(self._store, self._number, self.revision))
        return self._step(context, self._do_what_can_be_done)

    def _load(self, reader: Transaction) -> None:
        self.revision = reader.revision
        self._summary = read_summary(reader)
        self._ledgers = read_ledgers(reader)
        self._closed = read_closed(reader)
        self._damaged = reader.damaged
        self._scheduler = Scheduler(self._settings)

    def _step(self, context: Context, work: Callable[[Step, Unread], bool]) -> bool:
        summary, summaries, manual = (
            self._summary,
            context.summaries,
            context.shared.clock == "manual",
        )
        summaries.all[self._number] = summary
        clock = context.shared.now() if manual else self._clock.now()
        # Behind on the log, time is where the log has got to: an unread notice isn't silence.
        unread = read_log(self._store, self._number, clock)
        now = unread.complete_until
        before, self._stepped_at = self._stepped_at, time.monotonic()
        if manual:
            summary.clock.follow(now)
        else:  # nor does an unread notice's bid grow older
            summary.clock.tick(
                0 if unread.more else self._stepped_at - before, clock, unread.earliest
            )

        transaction = Transaction(self._store, self._number, self.revision)
        transaction.damaged, self._damaged = self._damaged, 0
        posteriors = Posteriors(transaction)
        more = work(Step(transaction, posteriors, context, now), unread)
        self._commit(transaction, posteriors, unread)
        summaries.revisions[self._number] = self.revision
        return more or unread.more

    def _jobs(self, step: Step, learners: Sequence[Learner]) -> Jobs:
        transaction, posteriors, context, now = step
        settings, summary = self._settings, self._summary
        shard = transaction, summary, context.summaries
        readings = ReadingQueue(*shard)
        trainer = Trainer(
            posteriors, learners, context.summaries, context.rules, context.shifters.of, readings
        )
        placement_limit = PlacementLimit(
            *shard, trainer, self._new_placements, settings.max_placements
        )
        exchanges = ExchangeLedgers(
            *shard, self._ledgers, placement_limit, self._new_exchanges, settings.max_exchanges, now
        )
        requests = Requests(
            transaction, context.summaries, self._ledgers, trainer, placement_limit, now
        )
        retention = Retention(transaction, summary, self._closed)
        tests = context.shared.experiments
        settler = Settler(
            *shard, trainer, requests, placement_limit, exchanges, retention, settings, tests, now
        )
        sweep = partial(self._scheduler.work, transaction, summary, trainer, placement_limit, now)
        return Jobs(exchanges, settler, sweep)

    def _do_all(self, step: Step, unread: Unread) -> bool:
        exchanges, settler, sweep = self._jobs(step, step.context.learners)
        exchanges.admit(unread.parts)
        more = settler.apply({exchange: [] for exchange in self._ledgers} | unread.parts)
        for exchange in list(self._ledgers):
            settler.forget_old(exchange)
        self._watch(step)
        return self._learn_effects(step) | sweep() | more

    def _watch(self, step: Step) -> None:
        Watcher(step.transaction, self._summary, step.context.summaries, step.now).work()

    def _learn_effects(self, step: Step) -> bool:
        """A manual clock's turn is not over until the home shards have taken its readings."""
        manual = step.context.shared.clock == "manual"
        readings = ReadingQueue(step.transaction, self._summary, step.context.summaries)
        return readings.work(step.now, eager=manual) and manual

    def _do_what_can_be_done(self, step: Step, unread: Unread) -> bool:
        """The same work in pieces. Counting goes on even where training can't."""
        isolation = Isolation(step.transaction, lambda: self._checkpoint(step))
        exchanges, settler, sweep = self._jobs(step, step.context.learners)
        _, count_only, sweep_only = self._jobs(step, [])
        if self._has_set_aside:
            self._has_set_aside = False
            for part in take_set_aside(step.transaction):
                unread.parts[part.exchange].append(part)
        isolation.attempt(lambda: exchanges.admit(unread.parts))
        for exchange in self._ledgers.keys() | unread.parts.keys():
            ways = [partial(_count, way, exchange) for way in (settler, count_only)]
            if not any(isolation.could(partial(way, [])) for way in ways):
                exchanges.drop_pending(exchange)  # it fails with no news at all
            isolation.count(unread.parts.get(exchange) or [Part(exchange)], *ways)
            if exchange in self._ledgers:
                isolation.attempt(partial(settler.forget_old, exchange))
        isolation.attempt(lambda: self._watch(step))
        isolation.attempt(lambda: self._learn_effects(step))
        if not isolation.attempt(sweep):
            isolation.attempt(sweep_only)
        step.transaction.damaged += bool(isolation.failures)
        return False

    def _checkpoint(self, step: Step) -> Callable[[], None]:
        summary, closed, ledgers = deepcopy((self._summary, self._closed, self._ledgers))
        undo_writes, undo_fits = step.transaction.checkpoint(), step.posteriors.checkpoint()

        def undo() -> None:
            undo_writes()
            undo_fits()
            for target, saved in ((self._summary, summary), (self._closed, closed)):
                for name in saved.__struct_fields__:
                    setattr(target, name, getattr(saved, name))
            self._ledgers.clear()
            self._ledgers.update(ledgers)

        return undo

    def _commit(self, transaction: Transaction, posteriors: Posteriors, unread: Unread) -> None:
        summary, now = self._summary, unread.complete_until
        past = summary.clock.surely_past(now)
        for space in [space for space, until in summary.expiries.items() if until <= past]:
            transaction.drop(space)
            del summary.expiries[space]
        busy = transaction.has_writes or transaction.damaged or unread.position
        busy = busy or summary.rolled_at > summary.time
        if not busy and abs(now - summary.time) < IDLE_COMMIT_SECONDS:
            return
        summary.time = now
        faults = Counter(
            damaged_record=transaction.damaged + unread.damaged, failed_fit=posteriors.failures
        )
        summary.faults = dict(faults + Counter(summary.faults))
        write_summary(transaction, summary)
        write_feed(transaction, posteriors.changes)
        if not transaction.commit(unread.position):
            raise Overtaken
        self.revision = transaction.next_revision


def _count(settler: Settler, exchange: int, parts: list[Part]) -> None:
    settler.apply({exchange: parts})
