"""Writes the tallies by label. `state.savings` says how they are laid out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import msgpack

from bidshade.core.arrays import Floats, Ids, Ints
from bidshade.core.store_keys import (
    RUNS_HEAD_KEY,
    RUNS_SPACE,
    TAKEN_KEY,
    block_key,
    names_key,
    run_key,
)
from bidshade.learner.label_limit import within_limit
from bidshade.state.savings import (
    DAY,
    DAYS,
    HOME,
    LEVELS,
    SLOT,
    Head,
    Names,
    Run,
    StoredRun,
    read_head,
    read_names,
    read_runs,
    read_taken,
)
from bidshade.state.savings_tally import MEASURES, Column, Tally, decode_tally, encode_tally, merged
from bidshade.state.summary import Summary
from bidshade.state.transaction import Transaction

BATCH_ROWS = 200_000  # a batch is sealed early at this size
ROWS_A_STEP = 1_000_000  # that the home shard takes
SEALED_KEPT = 3600  # seconds, for an export that copied the home shard before it took them


def tally_of(times: Ints, exchanges: Ints, labels: Ids, sums: Mapping[str, Floats]) -> Tally:
    amounts = np.zeros((len(MEASURES), len(labels)))
    for name, some in sums.items():
        amounts[MEASURES.index(name)] = some
    return Tally(Column.of(times // SLOT), Column.of(exchanges), Column.of(labels), amounts)


@dataclass(frozen=True)
class SavingsWriter:
    transaction: Transaction
    summary: Summary
    shards: int
    now: float

    def add(self, tallies: Sequence[Tally], names: Names) -> None:
        """As a new run. It absorbs those that are not much larger, so that few are left."""
        rows = sum(tally.size for tally in tallies)
        if not rows:
            return
        head, absorbed = self._head(), []
        self._seal(head)
        while head.runs and (last := head.runs[-1]).batch == head.open and last.rows <= 3 * rows:
            absorbed.append(head.runs.pop())
            rows += last.rows
        stored = read_runs(self.transaction, absorbed)
        for run in stored:
            names.update(run.names())
        tally = merged([*tallies, *(run.tally() for run in stored)])
        head.made += 1
        head.runs.append(Run(head.made, head.open, tally.size, self.now))
        record = StoredRun(encode_tally(tally), msgpack.encode(names))
        self.transaction.put_struct(RUNS_SPACE, run_key(head.made), record)
        self._save(head, without=absorbed)

    def hand_on(self) -> None:
        """Once a minute: seal, drop what the home shard has taken, and there take what waits."""
        minute = int(self.now // 60)
        if minute == self.summary.savings_minute:
            return
        self.summary.savings_minute = minute
        if head := read_head(self.transaction):
            sealed, taken = self._seal(head), self._last_taken()
            if head.open <= taken:  # a failover undid a seal that the home shard had seen
                head.open, sealed = taken + 1, True
            old = [r for r in head.runs if r.batch <= taken and r.time < self.now - SEALED_KEPT]
            if sealed or old:
                head.runs = [run for run in head.runs if run not in old]
                self._save(head, without=old)
        if self.transaction.shard == HOME and self._take():
            self.summary.savings_minute = 0  # more is waiting

    def _head(self) -> Head:
        return read_head(self.transaction) or Head(open=self._last_taken() + 1)

    def _last_taken(self) -> int:
        return read_taken(self.transaction.reader_of(HOME)).get(self.transaction.shard, 0)

    def _seal(self, head: Head) -> bool:
        runs = [run for run in head.runs if run.batch == head.open]
        full = sum(run.rows for run in runs) > BATCH_ROWS
        if not runs or (runs[0].time // SLOT == self.now // SLOT and not full):
            return False
        for run in runs:
            run.time = self.now
        head.open += 1
        return True

    def _save(self, head: Head, without: Sequence[Run]) -> None:
        self.transaction.put(RUNS_SPACE, [(run_key(run.number), None) for run in without])
        self.transaction.put_struct(RUNS_SPACE, RUNS_HEAD_KEY, head)

    def _take(self) -> bool:
        """Add sealed batches to the blocks. Returns whether some were left for the next step."""
        taken, waiting = read_taken(self.transaction), dict[tuple[int, int], list[Run]]()
        for shard in range(self.shards):
            head = read_head(self.transaction.reader_of(shard)) or Head()
            for run in head.runs:
                if taken.get(shard, 0) < run.batch < head.open:
                    waiting.setdefault((run.batch, shard), []).append(run)
        tallies, names = list[Tally](), Names()
        for batch, shard in sorted(waiting):
            if sum(tally.size for tally in tallies) > ROWS_A_STEP:
                break
            for stored in read_runs(self.transaction.reader_of(shard), waiting.pop((batch, shard))):
                tallies.append(stored.tally())
                names.update(stored.names())
            taken[shard] = batch
            self.transaction.put_struct(RUNS_SPACE, TAKEN_KEY, taken)
        if tallies:
            tally = merged(tallies)
            days = tally.time.rows() // DAY
            for day in np.unique(tally.time.values // DAY).tolist():
                self._add_to_day(day, tally.where(days == day), names)
        return bool(waiting)

    def _add_to_day(self, day: int, tally: Tally, names: Names) -> None:
        transaction, known = self.transaction, read_names(self.transaction, day)
        tally = within_limit(tally, names.labels, known.labels)
        known.exchanges |= names.exchanges
        transaction.put_struct(DAYS.space(day * DAY), names_key(day), known)
        for level in LEVELS:
            starts = tally.time.renamed(tally.time.values // level.slots * level.slots)
            of_row = starts.rows()
            for slot in np.unique(starts.values).tolist():
                space, parts = (
                    level.space(slot),
                    [tally._replace(time=starts).where(of_row == slot)],
                )
                if stored := transaction.get_one(space, block_key(slot)):
                    parts.append(decode_tally(stored))
                transaction.put(space, [(block_key(slot), encode_tally(merged(parts)))])
                self.summary.expiries[space] = level.expiry(slot)
