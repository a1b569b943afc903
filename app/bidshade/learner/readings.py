"""Takes what outcomes say of features to each exchange's home shard, which learns the effects.

A shard stores its readings under the number of the commit that made them. The home shard notes the
last number that it has taken in the commit that learns from them, so each is learned from once.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from bidshade.core.arrays import Floats
from bidshade.core.effects import Entry, Features
from bidshade.core.store_keys import (
    EFFECTS_SPACE,
    READINGS_SPACE,
    REGRESSION_SPACE,
    ledger_key,
    readings_key,
)
from bidshade.models.effects.model import Model, Readings
from bidshade.models.effects.stored import StoredModel, load_model, store_model
from bidshade.state.effects import home_of
from bidshade.state.summary import EffectsHead, Summaries, Summary
from bidshade.state.transaction import Transaction, commit_number

log = logging.getLogger(__name__)
MOST_QUEUED = 1000  # commits, while a home shard is stopped; then the oldest readings are dropped
ENTRIES_A_SECOND, LONGEST_WAIT = 2000, 30  # a larger model is rewritten less often
BATCH_SECONDS, MOST_BATCHES, LARGEST_BATCH = 600, 20, 50_000


class _Run(Struct, array_like=True):
    numbers: bytes  # float64 [reading, (time, log value, log price, precision)]
    placements: list[str]
    features: list[dict[str, Entry]]


@dataclass(frozen=True)
class ReadingQueue:
    transaction: Transaction
    summary: Summary
    summaries: Summaries

    def send(
        self, exchange: int, numbers: Floats, placements: list[str], features: Sequence[Features]
    ) -> None:
        number = commit_number(self.transaction.next_revision)
        key, queue = readings_key(exchange, number), self.summary.readings.setdefault(exchange, {})
        earlier = (
            self.transaction.get_struct(READINGS_SPACE, key, list[_Run])
            if number in queue
            else None
        )
        run = numbers.tobytes(), placements, features
        self.transaction.put_struct(READINGS_SPACE, key, [*(earlier or []), run])
        queue.setdefault(number, float(numbers[:, 0].max()))

    def work(self, now: float, *, eager: bool) -> bool:
        """Learn what is due, and drop what has been. Returns whether readings were just sent."""
        shards, known = self.summaries.all, self.summaries.exchange_ids()
        here, sending = self.transaction.shard, commit_number(self.transaction.next_revision)
        sent = any(sending in queue for queue in self.summary.readings.values())
        for exchange in {exchange for shard in shards for exchange in shard.readings} & known:
            if home_of(exchange, len(shards)) == here and not (eager and sent):
                self._learn(exchange, now, eager)
        for exchange in self.summary.effects.keys() - known:
            self.forget(exchange)
            del self.summary.effects[exchange]
        for exchange, queue in list(self.summary.readings.items()):
            head = shards[home_of(exchange, len(shards))].effects.get(exchange, EffectsHead())
            taken = head.taken.get(here, 0) if exchange in known else sending
            for number in {n for n in queue if n <= taken}.union(list(queue)[:-MOST_QUEUED]):
                self.transaction.put(READINGS_SPACE, [(readings_key(exchange, number), None)])
                del queue[number]
            if not queue:
                del self.summary.readings[exchange]
        return sent

    def forget(self, exchange: int) -> None:
        if head := self.summary.effects.get(exchange):
            head.version, head.size = self.transaction.next_revision, 0
            for space in (EFFECTS_SPACE, REGRESSION_SPACE):
                self.transaction.put(space, [(ledger_key(exchange), None)])

    def _learn(self, exchange: int, now: float, eager: bool) -> None:
        head = self.summary.effects.get(exchange) or EffectsHead()
        waiting = [
            (shard, number, time)
            for shard, summary in enumerate(self.summaries.all)
            for number, time in summary.readings.get(exchange, {}).items()
            if number > head.taken.get(shard, 0)
        ]
        age = now - min((time for _, _, time in waiting), default=now)
        if eager:  # wins and losses alike are in, once the clock has moved
            due = age > 0
        else:  # readings from a log are old, and its next chunk is waiting
            wait = min(head.size / ENTRIES_A_SECOND, LONGEST_WAIT)
            due = not 0 <= now - head.time < wait or age > BATCH_SECONDS
        if not (waiting and due):
            return
        runs: list[_Run] = []
        for shard, number, _ in waiting:
            reader, key = self.transaction.reader_of(shard), readings_key(exchange, number)
            runs += reader.get_struct(READINGS_SPACE, key, list[_Run]) or []
            head.taken[shard] = number
        stored = self.transaction.get_struct(REGRESSION_SPACE, ledger_key(exchange), StoredModel)
        model = load_model(stored) if stored else Model()
        for batch in _batches(runs):
            model.learn(batch)
        self.transaction.put_struct(REGRESSION_SPACE, ledger_key(exchange), store_model(model))
        self.transaction.put_struct(EFFECTS_SPACE, ledger_key(exchange), model.effects())
        head.version, head.time = self.transaction.next_revision, now
        head.size = sum(len(term.entries) for term in model.terms.values())
        ids = [names[0] for names, term in model.terms.items() if term.is_id and names[0]]
        for name in set(ids) - set(head.ids):
            where = self.summaries.exchange_name(exchange)
            log.warning("feature %r of exchange %r looks like an id, and is ignored", name, where)
        head.ids, self.summary.effects[exchange] = ids, head


def _batches(runs: list[_Run]) -> Iterator[Readings]:
    """In order of time."""
    numbers = np.frombuffer(b"".join([run.numbers for run in runs])).reshape(-1, 4)
    if not len(numbers):
        return
    placements = [name for run in runs for name in run.placements]
    features = [one for run in runs for one in run.features]
    spans = min(int(np.ptp(numbers[:, 0]) // BATCH_SECONDS) + 1, MOST_BATCHES, len(numbers))
    order = np.argsort(numbers[:, 0], kind="stable")
    for rows in np.array_split(order, max(spans, len(order) // LARGEST_BATCH + 1)):
        (time, *columns), listed = numbers[rows].T, rows.tolist()
        named = [placements[row] for row in listed], [features[row] for row in listed]
        yield Readings(float(time.mean()), *named, *columns)
