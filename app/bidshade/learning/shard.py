"""One shard's step. Ledger, posteriors, tables and log position go into one commit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from bidshade.core.controls import Rules
from bidshade.core.learner import Learner
from bidshade.learning.bookkeeping import Bookkeeper, read_ledgers
from bidshade.learning.fitting import Fitter
from bidshade.learning.inbox import Inbox, read_inbox
from bidshade.learning.scheduler import Scheduler
from bidshade.learning.teaching import Teacher
from bidshade.settings import Settings
from bidshade.state.shared import Shared
from bidshade.state.summary import Summaries, read_summary, write_summary
from bidshade.state.tables import write_feed
from bidshade.state.transaction import Transaction
from bidshade.store.base import Store

IDLE_COMMIT_SECONDS = 10  # so that an idle shard still shows that it is being looked after


class Overtaken(Exception):
    """The shard moved on without this learner, whose copy of it is now useless."""


@dataclass(frozen=True)
class Surroundings:
    shared: Shared
    rules: Rules
    learners: Sequence[Learner]
    summaries: Summaries
    interrupted_until: int  # when this learner last found the store failing


class Shard:
    """After any exception from `step`, throw the object away and load a new one."""

    def __init__(self, store: Store, number: int, settings: Settings) -> None:
        self._store, self._number, self._settings = store, number, settings
        reader = Transaction.begin(store, number)
        self.revision = reader.revision
        self._summary = read_summary(reader)
        self._ledgers = read_ledgers(reader)
        self._scheduler = Scheduler(settings)

    def step(self, around: Surroundings) -> bool:
        """Do what is due, up to a bounded amount. Returns whether more is due."""
        summary, summaries, clock = self._summary, around.summaries, around.shared.now()
        summaries.all[self._number] = summary
        # Behind on the log, time is where the log has got to: an unread notice isn't silence.
        inbox = read_inbox(self._store, self._number, clock)
        now = inbox.complete_until
        interrupted = max(summary.trusted_from, around.interrupted_until, inbox.interrupted_until)
        summary.trusted_from = min(interrupted, int(clock) + 1)

        transaction = Transaction(self._store, self._number, self.revision)
        teacher = Teacher(Fitter(transaction), around.learners, summaries, around.rules)
        books = Bookkeeper(
            transaction, summary, summaries, teacher, self._settings, around.shared.experiments, now
        )
        more = books.apply(self._ledgers, inbox)
        more |= self._scheduler.work(transaction, summary, teacher, now)
        self._commit(transaction, teacher.fitter, inbox)
        summaries.revisions[self._number] = self.revision
        return more or inbox.more

    def _commit(self, transaction: Transaction, fitter: Fitter, inbox: Inbox) -> None:
        summary, now = self._summary, inbox.complete_until
        for space in [space for space, until in summary.expiries.items() if until <= now]:
            transaction.drop(space)
            del summary.expiries[space]
        busy = transaction.has_writes or inbox.position or summary.rolled_at > summary.time
        if not busy and abs(now - summary.time) < IDLE_COMMIT_SECONDS:
            return
        summary.time = now
        faults = Counter(
            damaged_record=transaction.damaged + inbox.damaged, failed_fit=fitter.failures
        )
        summary.faults = dict(faults + Counter(summary.faults))
        write_summary(transaction, summary)
        write_feed(transaction, fitter.changes)
        if not transaction.commit(inbox.position):
            raise Overtaken
        self.revision = transaction.next_revision
