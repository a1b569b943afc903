"""The tables in a serving process's memory, kept in step with the store."""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from msgspec import Struct

from bidshade.core.store_keys import table_space
from bidshade.core.table import Table, is_whole
from bidshade.state.tables import FeedItem, decode_table, read_feed
from bidshade.state.transaction import Transaction
from bidshade.store.base import Store

log = logging.getLogger(__name__)
NAMES_FOR_A_TABLE = 16  # that can be looked over in the time of fetching one table
_KEY = np.dtype(">u8")  # sorts as the store's index does, so a slice reads few of its pages


class ServedTable(Struct, gc=False):
    """Unlike a tuple, it keeps its dict hidden from the garbage collector."""

    placement: int
    shard: int
    table: Table
    load: int  # which load of its shard last vouched for it


Tables = dict[str, ServedTable]  # an exchange's placements, by name


class Wanted:
    """Keys to fetch, a shard at a time. They stay until `remove_first`, so a failure loses none."""

    def __init__(self) -> None:
        self._runs: dict[int, list[bytes]] = {}
        self._shard, self._keys = 0, np.empty(0, _KEY)

    def __bool__(self) -> bool:
        return bool(self._runs or len(self._keys))

    def add(self, shard: int, runs: list[bytes]) -> None:
        if any(runs):
            self._runs.setdefault(shard, []).extend(runs)

    def first(self, count: int) -> tuple[int, list[bytes]]:
        if not len(self._keys):
            self._shard = next(iter(self._runs))
            # Not np.unique, whose first call holds up requests to import a module.
            keys = np.sort(np.frombuffer(b"".join(self._runs.pop(self._shard)), _KEY))
            self._keys = keys[np.append(True, keys[1:] != keys[:-1])]
        return self._shard, self._keys[:count].view("V8").tolist()

    def remove_first(self, count: int) -> None:
        self._keys = self._keys[count:]


class TableCache:
    """One learner's tables. Only one thread changes it; any may read.

    `follow` notes what has changed, and `fetch` brings it in a slice at a time. The first load and
    what notices changed are urgent. Rolled tables and reloads are many, and can wait.
    """

    def __init__(self, store: Store, learner: str, shards: int) -> None:
        self._store, self._learner, self._space = store, learner, table_space(learner)
        self.by_exchange: dict[int, Tables] = {}
        self.followed_at = self.matched_at = time.monotonic()
        self._revisions: list[bytes | None] = [None] * shards
        self._taught, self._rolled = Wanted(), Wanted()
        self._loads = [0] * shards
        self._unloaded: dict[int, bytes | None] = {}  # shards, with their scans' cursors
        self._stale: dict[int, bytes | None] = {}
        self._unpruned: Iterator[bool] | None = None

    def size(self) -> int:
        return sum(map(len, list(self.by_exchange.values())))

    @property
    def urgent(self) -> bool:
        return bool(self._taught or self._unloaded)

    @property
    def busy(self) -> bool:
        return self.urgent or bool(self._stale or self._unpruned or self._rolled)

    def follow(self, revisions: Sequence[bytes]) -> None:
        """Read each shard's feed up to these revisions."""
        for shard, (old, new) in enumerate(zip(self._revisions, revisions, strict=True)):
            if old is None:
                self._unloaded[shard] = None
            elif old != new:
                self._note_changes(shard, read_feed(Transaction(self._store, shard), old, new))
            self._revisions[shard] = new
        self.followed_at = time.monotonic()
        self._note_match()

    def fetch(self, count: int) -> None:
        """Bring in about this many tables, the most urgent first."""
        if self._taught:
            self._get(self._taught, count)
        elif scans := self._unloaded or self._stale:
            self._scan(scans, count)
        elif self._unpruned:
            self._prune_some(self._unpruned, count)
        elif self._rolled:
            self._get(self._rolled, count)
        self._note_match()

    def _note_match(self) -> None:
        if not self.urgent:
            self.matched_at = self.followed_at

    def _note_changes(self, shard: int, feed: list[FeedItem] | None) -> None:
        if feed is None:
            self._loads[shard] += 1
            self._stale[shard], self._unpruned = None, self._prune()
            return
        for changes in filter(None, (item.learners.get(self._learner) for item in feed)):
            for exchange, name in changes.removed:
                self.by_exchange.get(exchange, {}).pop(name, None)
            self._taught.add(shard, changes.written)
            self._rolled.add(shard, changes.rolled)

    def _get(self, wanted: Wanted, count: int) -> None:
        shard, keys = wanted.first(count)
        records = Transaction(self._store, shard).get(self._space, keys)
        self._keep(shard, zip(keys, records, strict=True))
        wanted.remove_first(count)

    def _scan(self, scans: dict[int, bytes | None], count: int) -> None:
        shard = next(iter(scans))
        page, scans[shard] = Transaction(self._store, shard).page(self._space, scans[shard], count)
        self._keep(shard, page.items())
        if scans[shard] is None:
            del scans[shard]

    def _prune_some(self, steps: Iterator[bool], count: int) -> None:
        if not all(next(steps, False) for _ in range(NAMES_FOR_A_TABLE * count)):
            self._unpruned = None

    def _prune(self) -> Iterator[bool]:
        """Once the scans have ended, drop the tables that they didn't find."""
        loads = self._loads
        for tables in list(self.by_exchange.values()):
            for name in list(tables):
                served = tables.get(name)
                if served and served.load != loads[served.shard]:
                    del tables[name]
                yield True

    def _keep(self, shard: int, records: Iterable[tuple[bytes, bytes | None]]) -> None:
        by_exchange, load = self.by_exchange, self._loads[shard]
        for key, record in records:
            if record:
                exchange, name, table = decode_table(record)
                if not is_whole(table):
                    log.error("the table of placement %r is in an unknown format", name)
                    continue
                if exchange not in by_exchange:
                    by_exchange[exchange] = {}
                by_exchange[exchange][name] = ServedTable(
                    int.from_bytes(key, "little"), shard, table, load
                )
