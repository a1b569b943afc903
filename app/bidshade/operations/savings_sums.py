"""Sums the stored tallies by the groups that a report asks for, in slices."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Generic, TypeVar

import numpy as np

from bidshade.core.arrays import Floats, Ids, Ints
from bidshade.core.labels import (
    OTHER,
    UNKNOWN,
    UNLABELLED,
    WORDS,
    carries,
    decode_labels,
    parse_pairs,
)
from bidshade.core.records import exchange_id
from bidshade.core.schemas import BadInput
from bidshade.operations.pauses import SLICE, pause
from bidshade.operations.periods import Span
from bidshade.operations.savings_question import Question
from bidshade.settings import Settings
from bidshade.state.savings import (
    DAY,
    DAYS,
    HOURS,
    QUARTERS,
    SLOT,
    Names,
    Snapshot,
    StoredRun,
    blocks_of,
    read_names,
)
from bidshade.state.savings_tally import EMPTY, MEASURES, Tally, merged
from bidshade.state.summary import OTHERS

Key = TypeVar("Key", bound=Hashable)
MOST_ROWS = 1_000_000
LEFT_OUT = 2**32  # in place of the group of what a filter rejects
PRICES = np.isin(MEASURES, ("spend", "savings", "surplus"))
_MONEY = PRICES | np.isin(MEASURES, "revenue")


class Groups(Generic[Key]):
    def __init__(self) -> None:
        self.numbers: dict[Key, int] = {}

    def number(self, key: Key) -> int:
        return self.numbers.setdefault(key, len(self.numbers))


class Dictionary:
    """Says what ids stand for. Days and runs mostly repeat them, so few need be read."""

    def __init__(self, snapshot: Snapshot, runs: Sequence[StoredRun]) -> None:
        self._snapshot, self._days = snapshot, set[int]()
        self._runs = iter(sorted(runs, key=lambda run: -len(run.encoded_names)))
        self.names = Names()

    def find(self, ids: Sequence[int], among: Mapping[int, object], slots: Ids) -> None:
        """Read until `among`, a part of `names`, has these ids, or nothing is left to read."""
        missing = {one for one in ids if one > OTHER}
        days = set((slots // DAY).tolist()) - self._days
        while missing := {one for one in missing if one not in among}:
            if days:
                self._days.add(day := days.pop())
                self.names.update(read_names(self._snapshot.home, day))
            elif run := next(self._runs, None):
                self.names.update(run.names())
            else:
                return
            pause()


class Summing:
    """One reading of the store. `total` has the numbers of spans and groups as its keys."""

    def __init__(
        self,
        settings: Settings,
        question: Question,
        spans: Sequence[Span],
        now: float,
        snapshot: Snapshot,
    ) -> None:
        self._settings, self._question, self._snapshot = settings, question, snapshot
        self._edges = np.array([*(span.start for span in spans), spans[-1].end], np.uint64)
        self._declared = {exchange_id(name): name for name in settings.exchanges}
        self._wanted, self._by_labels = parse_pairs(question.label), question.label_names
        self._exchanges: dict[int, tuple[int, Floats]] = {}
        self._ids, self._id_groups = np.empty(0, np.uint64), np.empty(0, np.int64)
        self._parts: list[Tally] = []
        self.exchanges = Groups[tuple[str, str]]()  # with their currencies
        self.labels = Groups[tuple[str | None, ...]]()
        self.label_names: set[str] = set()

        runs = list(snapshot.runs())
        self._dictionary = Dictionary(snapshot, runs)
        for level, slot in (block for span in spans for block in blocks_of(span.start, span.end)):
            if level != DAYS and (slot + level.slots) * SLOT < now - level.kept_days * 86_400:
                self._require_no_bids(slot // DAY)
            elif block := snapshot.block(level, slot):
                self._add(block)
        for run in runs:
            self._add(run.tally())
        self.total = self._sum_parts()

    def _require_no_bids(self, day: int) -> None:
        if self._snapshot.block(DAYS, day * DAY):
            raise BadInput(
                f"from: quarter-hours are kept for {QUARTERS.kept_days} days and hours for"
                f" {HOURS.kept_days}; for earlier bids ask for whole days in UTC"
            )

    def _add(self, tally: Tally) -> None:
        pause()
        span = np.searchsorted(self._edges, tally.time.values, "right")
        tally = tally.where(((span > 0) & (span < len(self._edges)))[tally.time.codes])
        if not tally.size:
            return
        groups, factors = zip(*self._exchange_groups(tally), strict=True)
        tally = Tally(
            tally.time.renamed(np.searchsorted(self._edges, tally.time.values, "right") - 1),
            tally.exchange.renamed(groups),
            tally.labels.renamed(self._label_groups(tally)),
            tally.sums * np.array(factors).T.take(tally.exchange.codes, axis=1),
        )
        if self._wanted or self._question.exchange:
            tally = tally.where(
                (tally.exchange.rows() != LEFT_OUT) & (tally.labels.rows() != LEFT_OUT)
            )
        self._parts.append(merged([tally]))
        if sum(part.size for part in self._parts) > 3 * self._parts[0].size + 100_000:
            self._sum_parts()

    def _sum_parts(self) -> Tally:
        self._parts = [merged(self._parts or [EMPTY])]
        if self._parts[0].size > MOST_ROWS:
            raise BadInput(f"by: a report has at most {MOST_ROWS:,} rows; ask for a shorter period")
        return self._parts[0]

    def _exchange_groups(self, tally: Tally) -> Iterator[tuple[int, Floats]]:
        """Each exchange's group, and what turns its sums into money."""
        settings, question, names = self._settings, self._question, self._dictionary.names.exchanges
        for exchange in tally.exchange.values.tolist():
            if exchange not in self._exchanges:
                self._dictionary.find([exchange], names, tally.time.values)
                name = names.get(exchange) or self._declared.get(exchange)
                pricing, currency = settings.pricing(name), question.currency or settings.currency
                rate = settings.rate(pricing.currency, currency)
                factors = np.where(_MONEY, rate or 1, 1) / np.where(PRICES, pricing.per, 1)
                name = name or WORDS[OTHER if exchange == OTHERS else UNKNOWN]
                key = name * ("exchange" in question.by), currency if rate else pricing.currency
                wanted = question.exchange in (None, name)
                self._exchanges[exchange] = (
                    self.exchanges.number(key) if wanted else LEFT_OUT,
                    factors,
                )
            yield self._exchanges[exchange]

    def _label_groups(self, tally: Tally) -> Ints:
        ids = tally.labels.values
        at = np.searchsorted(self._ids, ids)
        new = ids[np.append(self._ids, np.uint64(2**64 - 1))[at] != ids]
        if not len(new):
            return self._id_groups[at]
        groups: list[int] = []
        for start in range(0, len(new), SLICE):
            some = new[start : start + SLICE].tolist()
            self._dictionary.find(some, self._dictionary.names.labels, tally.time.values)
            groups += map(self._label_group, some)
            pause()
        self._ids, order = np.unique(np.append(self._ids, new), return_index=True)
        self._id_groups = np.append(self._id_groups, groups)[order]
        return self._id_groups[np.searchsorted(self._ids, ids)]

    def _label_group(self, combination: int) -> int:
        encoded = self._dictionary.names.labels.get(combination)
        labels = decode_labels(encoded) if encoded else {}
        self.label_names.update(labels)
        if not encoded and combination != UNLABELLED:
            word = WORDS.get(combination, WORDS[OTHER])
            labels = dict.fromkeys([*self._by_labels, *self._wanted], word)
        if not carries(labels, self._wanted):
            return LEFT_OUT
        return self.labels.number(tuple(map(labels.get, self._by_labels)))
