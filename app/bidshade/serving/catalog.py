"""The tables in a serving process's memory, kept in step with the store."""

import logging
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from bidshade.core.records import placement_key
from bidshade.core.table import Table, is_whole
from bidshade.state.tables import FeedItem, decode_table, read_feed, table_space
from bidshade.state.transaction import Transaction
from bidshade.store.base import Store

log = logging.getLogger(__name__)
Book = dict[str, tuple[int, Table]]  # an exchange's placements: their ids and tables, by name


class Pace(NamedTuple):
    tables: int  # read at a time
    seconds: float  # of rest after them

    def rest(self) -> None:
        if self.seconds:
            time.sleep(self.seconds)


AT_ONCE = Pace(1024, 0)
BETWEEN_REQUESTS = Pace(32, 0.0005)  # a request waits for the interpreter while a slice is read


class Catalog:
    """One learner's tables. Only one thread refreshes it; any may read."""

    def __init__(self, store: Store, learner: str, shards: int) -> None:
        self._store, self._learner, self._space = store, learner, table_space(learner)
        self.books: dict[int, Book] = {}
        self._revisions: list[bytes | None] = [None] * shards

    def size(self) -> int:
        return sum(map(len, list(self.books.values())))

    def refresh(self, revisions: Sequence[bytes], pace: Pace = AT_ONCE) -> None:
        """Follow each shard's feed, or load it whole."""
        stale: dict[int, set[bytes]] = {}
        for shard, (old, new) in enumerate(zip(self._revisions, revisions, strict=True)):
            if old == new:
                continue
            reader = Transaction(self._store, shard)
            feed = None if old is None else read_feed(reader, old, new)
            if feed is not None:
                self._follow(reader, feed, pace)
            elif old is None:
                self._load(reader, pace)
            else:
                stale[shard] = self._load(reader, pace)
                continue
            self._revisions[shard] = new
        if stale:
            self._prune(stale, pace)
            self._revisions = list(revisions)

    def _follow(self, reader: Transaction, feed: list[FeedItem], pace: Pace) -> None:
        runs = []
        for changes in filter(None, (item.learners.get(self._learner) for item in feed)):
            for exchange, name in changes.removed:
                self.books.get(exchange, {}).pop(name, None)
            runs += changes.written
        keys = np.unique(np.frombuffer(b"".join(runs), np.uint64)).view("V8")
        for start in range(0, len(keys), pace.tables):
            some = keys[start : start + pace.tables].tolist()
            self._shelve(zip(some, reader.get(self._space, some), strict=True))
            pace.rest()

    def _load(self, reader: Transaction, pace: Pace) -> set[bytes]:
        present: set[bytes] = set()
        for page in reader.pages(self._space, pace.tables):
            self._shelve(page.items())
            present.update(page)
            pace.rest()
        return present

    def _prune(self, present: dict[int, set[bytes]], pace: Pace) -> None:
        """Forget the tables that these shards no longer have."""
        shards = len(self._revisions)
        for book in self.books.values():
            for count, name in enumerate(list(book), 1):
                placement = book[name][0]
                keys = present.get(placement % shards)
                if keys is not None and placement_key(placement) not in keys:
                    del book[name]
                if count % (8 * pace.tables) == 0:
                    pace.rest()

    def _shelve(self, records: Iterable[tuple[bytes, bytes | None]]) -> None:
        books = self.books
        for key, record in records:
            if record:
                exchange, name, table = decode_table(record)
                if not is_whole(table):
                    log.error("the table of placement %r is in an unknown format", name)
                elif (book := books.get(exchange)) is not None:
                    book[name] = int.from_bytes(key, "little"), table
                else:
                    books[exchange] = {name: (int.from_bytes(key, "little"), table)}
