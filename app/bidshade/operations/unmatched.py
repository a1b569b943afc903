"""Tells controls that act on bids from those that match nothing, and finds what a typo meant."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from heapq import nsmallest
from itertools import compress, pairwise

from pydantic import BaseModel, Field

from bidshade.core.controls import Control, LabelFilter, Scope
from bidshade.core.labels import Labels
from bidshade.core.records import exchange_id, placement_id
from bidshade.core.store_keys import PLACEMENTS_SPACE, placement_key, shard_of
from bidshade.ledger.placement_counts import split_records
from bidshade.operations.labels_in_use import LabelsInUse
from bidshade.operations.pauses import PAGE, pause_after_page
from bidshade.serving.store_view import StoreView
from bidshade.state.transaction import Transaction

RECENT_SECONDS = 86_400
MOST_SUGGESTIONS = 3  # in one answer: a pacer's long list must stay cheap
MOST_SEARCHED = 20_000  # placements
MOST_COMPARED = 20


class Unmatched(BaseModel):
    """A scope for which no bid was counted in the last day."""

    exchange: str | None
    placement: str | None
    labels: LabelFilter = None
    suggestion: Scope | None = Field(None, description="A scope with a near name that has bids.")


class Matcher:
    """Goes by the learners' counts, which cover the bids of every serving process."""

    def __init__(self, view: StoreView) -> None:
        self._view = view
        self._seen: dict[int, int] = {}  # when each placement last had a bid, as last read
        self._labels: LabelsInUse | None = None

    def unmatched(self, controls: Sequence[Control], *, read: bool = True) -> list[Control]:
        """With `read` off, the store is not asked, and placements are as they were last seen."""
        since, busy = self._since(), set(self._busy_exchanges())
        ids = [
            _id(one.exchange, one.placement) if one.exchange and one.placement else None
            for one in controls
        ]
        self._seen = {key: self._seen.get(key, 0) for key in ids if key is not None}
        if read:
            self._seen |= self._last_bids(key for key, at in self._seen.items() if at <= since)
            if any(one.labels for one in controls):
                store, shards = self._view.store, self._view.settings.shards
                self._labels = LabelsInUse(store, shards, since + RECENT_SECONDS)
        return [
            one
            for one, key in zip(controls, ids, strict=True)
            if self._lacks(one.labels)
            or (
                one.exchange
                and (one.exchange not in busy if key is None else self._seen[key] <= since)
            )
        ]

    def describe(self, controls: Sequence[Control]) -> list[Unmatched]:
        found = [Unmatched.model_validate(dict(one)) for one in self.unmatched(controls)]
        for one in found[-MOST_SUGGESTIONS:]:  # the newest
            if one.labels and self._lacks(one.labels):
                if near := self._near_labels(one.labels):
                    one.suggestion = Scope(
                        exchange=one.exchange, placement=one.placement, labels=near
                    )
            elif one.exchange and (place := self._suggest(one.exchange, one.placement)):
                one.suggestion = place.model_copy(update={"labels": one.labels})
        return found

    def _lacks(self, labels: Labels | None) -> bool:
        return bool(labels and self._labels and not self._labels.has(labels))

    def _near_labels(self, labels: Labels) -> dict[str, str] | None:
        if not (used := self._labels):
            return None
        near = {}
        for name, value in labels.items():
            name = name if name in used.names() else _nearest(name, used.names()) or name
            values = used.values(name)
            near[name] = value if value in values else _nearest(value, values) or value
        return near if used.has(near) else None

    def _suggest(self, exchange: str, placement: str | None) -> Scope | None:
        busy = self._busy_exchanges()
        near = exchange if exchange in busy else _nearest(exchange, busy)
        if placement is None:
            return Scope(exchange=near) if near else None
        # The placement may be right, and its exchange misspelt or left out.
        seen, since = self._last_bids(_id(name, placement) for name in busy), self._since()
        hosts = [name for name in busy if seen[_id(name, placement)] > since]
        if hosts:
            return Scope(exchange=near if near in hosts else hosts[0], placement=placement)
        if near and (name := _nearest(placement, self._busy_placements(near))):
            return Scope(exchange=near, placement=name)
        return None

    def _since(self) -> float:
        """By the learners' progress, or their standstill would make every control look idle."""
        return max(max(shard.time for shard in self._view.summaries.all) - RECENT_SECONDS, 0)

    def _busy_exchanges(self) -> list[str]:
        since = self._since()
        return sorted(
            {
                part.name
                for shard in self._view.summaries.all
                for part in shard.exchanges.values()
                if part.name and (part.active_at or shard.time) > since  # format 1 has no time
            }
        )

    def _last_bids(self, ids: Iterable[int]) -> dict[int, int]:
        by_shard = defaultdict(list)
        seen: dict[int, int] = {}
        for key in ids:
            by_shard[shard_of(key, self._view.settings.shards)].append(key)
        for shard, keys in by_shard.items():
            records = Transaction(self._view.store, shard).get(
                PLACEMENTS_SPACE, [*map(placement_key, keys)]
            )
            times = iter(split_records([*filter(None, records)])[0]["seen"].tolist())
            seen |= {key: next(times) if one else 0 for key, one in zip(keys, records, strict=True)}
        return seen

    def _busy_placements(self, exchange: str) -> Iterator[str]:
        store, shards, since = self._view.store, self._view.settings.shards, self._since()
        pages = (
            page
            for n in range(shards)
            for page in Transaction(store, n).pages(PLACEMENTS_SPACE, PAGE)
        )
        searched = 0
        for page in pages:
            counts, names = split_records(list(page.values()))
            busy = (counts["exchange"] == exchange_id(exchange)) & (counts["seen"] > since)
            yield from (name.decode() for name in compress(names, busy) if name)
            if (searched := searched + len(page)) >= MOST_SEARCHED:
                return
            pause_after_page()


def _id(exchange: str, placement: str) -> int:
    return placement_id(exchange_id(exchange), placement)


def _nearest(name: str, names: Iterable[str]) -> str | None:
    wanted = name.casefold()
    pairs = set(pairwise(wanted))
    # difflib is slow, so it gets only the names that share the most pairs of letters.
    alike = nsmallest(MOST_COMPARED, names, key=lambda n: len(pairs ^ set(pairwise(n.casefold()))))
    by_folded = {one.casefold(): one for one in alike}
    found = get_close_matches(wanted, by_folded, n=1)
    return by_folded[found[0]] if found else None
