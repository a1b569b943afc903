"""Takes each minute's sums to the exchange's home shard, which watches them for trouble.

A shard adds bids to the minute in which they ripen. Once every shard's time has passed a minute,
the home shard takes it, and notes that in the same commit, so each bid is counted once.
"""

from dataclasses import dataclass

from bidshade.core.store_keys import (
    FINDINGS_SPACE,
    MINUTES_SPACE,
    RECENT_SPACE,
    WATCH_SPACE,
    ledger_key,
    span_key,
)
from bidshade.ledger.ledger import Ripe
from bidshade.ledger.recent import Sums, add_sums, sum_bids, without
from bidshade.ledger.watch import Watch
from bidshade.state.effects import home_of
from bidshade.state.recent import SPAN, SPANS, watch_head
from bidshade.state.summary import Summaries, Summary, WatchHead
from bidshade.state.transaction import Transaction

MOST_MINUTES = 30  # that wait for a shard which is behind; then the oldest are dropped


@dataclass(frozen=True)
class Watcher:
    transaction: Transaction
    summary: Summary
    summaries: Summaries
    now: float

    def count(self, exchange: int, ripe: Ripe) -> None:
        if not len(ripe.bids):
            return
        sums = sum_bids(ripe, watch_head(self.summaries, exchange).large)
        minute, stored = int(self.now // 60), self.summary.minutes.setdefault(exchange, [])
        key = span_key(exchange, minute)
        if minute not in stored:
            stored.append(minute)
        elif earlier := self.transaction.get_struct(MINUTES_SPACE, key, Sums):
            sums = add_sums([earlier, sums])
        self.transaction.put_struct(MINUTES_SPACE, key, sums)

    def work(self) -> None:
        shards, known = self.summaries.all, self.summaries.exchange_ids()
        times = (self.now if shard is self.summary else shard.time for shard in shards)
        open_minute = int(min(times) // 60)
        for exchange in {exchange for shard in shards for exchange in shard.minutes} & known:
            if home_of(exchange, len(shards)) == self.transaction.shard:
                self._take(exchange, open_minute)
        for exchange in self.summary.watches.keys() - known:
            self._forget(exchange)
        for exchange, stored in list(self.summary.minutes.items()):
            taken = watch_head(self.summaries, exchange).minute
            done = [one for one in stored if one <= taken or exchange not in known]
            for minute in {*done, *stored[:-MOST_MINUTES]}:
                self.transaction.put(MINUTES_SPACE, [(span_key(exchange, minute), None)])
                stored.remove(minute)
            if not stored:
                del self.summary.minutes[exchange]

    def _take(self, exchange: int, open_minute: int) -> None:
        head = self.summary.watches.setdefault(exchange, WatchHead())
        if head.minute > self.now // 60 + MOST_MINUTES:  # the clock was far ahead
            head.minute = 0
        due: dict[int, list[int]] = {}
        for shard, summary in enumerate(self.summaries.all):
            for minute in summary.minutes.get(exchange, ()):
                if head.minute < minute < open_minute:
                    due.setdefault(minute, []).append(shard)
        if not due:
            return
        watch = self.transaction.get_struct(WATCH_SPACE, ledger_key(exchange), Watch) or Watch()
        for head.minute, shards in sorted(due.items()):
            key = span_key(exchange, head.minute)
            readers = map(self.transaction.reader_of, shards)
            found = (reader.get_struct(MINUTES_SPACE, key, Sums) for reader in readers)
            if parts := list(filter(None, found)):
                sums = add_sums(parts)
                watch.add(sums, 60 * head.minute)
                self._keep(exchange, without(sums, watch.large))
                head.bids_a_minute = watch.bids_a_minute()
        head.large = list(watch.large)
        self.transaction.put_struct(WATCH_SPACE, ledger_key(exchange), watch)
        self.transaction.put_struct(FINDINGS_SPACE, ledger_key(exchange), watch.findings())

    def _keep(self, exchange: int, sums: Sums) -> None:
        key = span_key(exchange, sums.start // SPAN % SPANS)
        earlier = self.transaction.get_struct(RECENT_SPACE, key, Sums)
        if earlier and earlier.start // SPAN == sums.start // SPAN:
            sums = add_sums([earlier, sums])
        self.transaction.put_struct(RECENT_SPACE, key, sums)

    def _forget(self, exchange: int) -> None:
        del self.summary.watches[exchange]
        for space in (WATCH_SPACE, FINDINGS_SPACE):
            self.transaction.put(space, [(ledger_key(exchange), None)])
        self.transaction.put(RECENT_SPACE, [(span_key(exchange, at), None) for at in range(SPANS)])
