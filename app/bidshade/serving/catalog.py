"""The tables in a serving process's memory, kept in step with the store."""

import logging
from collections.abc import Callable, Iterable, Sequence

from bidshade.core.table import Table, is_whole
from bidshade.state.tables import FeedItem, decode_table, read_feed, table_space
from bidshade.state.transaction import Transaction
from bidshade.store.base import Store

log = logging.getLogger(__name__)
Book = dict[str, tuple[int, Table]]  # an exchange's placements: their ids and tables, by name
SLICE = 256  # tables read at a time, so that requests never wait long for the interpreter
KEY_SIZE = 8


class Catalog:
    """One learner's tables. Only one thread refreshes it; any may read."""

    def __init__(self, store: Store, learner: str, shards: int) -> None:
        self._store, self._learner, self._space = store, learner, table_space(learner)
        self.books: dict[int, Book] = {}
        self._revisions: list[bytes | None] = [None] * shards

    def size(self) -> int:
        return sum(map(len, list(self.books.values())))

    def refresh(self, revisions: Sequence[bytes], pause: Callable[[], object]) -> None:
        """Follow each shard's feed, or load it whole. `pause` is called between slices."""
        for shard, (old, new) in enumerate(zip(self._revisions, revisions, strict=True)):
            if old == new:
                continue
            reader = Transaction(self._store, shard)
            feed = None if old is None else read_feed(reader, old, new)
            if feed is not None:
                self._follow(reader, feed, pause)
            else:
                self._load(reader, pause, prune=old is not None)
            self._revisions[shard] = new

    def _follow(
        self, reader: Transaction, feed: list[FeedItem], pause: Callable[[], object]
    ) -> None:
        written: dict[bytes, None] = {}
        for changes in filter(None, (item.learners.get(self._learner) for item in feed)):
            for exchange, name in changes.removed:
                self.books.get(exchange, {}).pop(name, None)
            for run in changes.written:
                written |= {run[at : at + KEY_SIZE]: None for at in range(0, len(run), KEY_SIZE)}
        keys = list(written)
        for start in range(0, len(keys), SLICE):
            some = keys[start : start + SLICE]
            self._shelve(zip(some, reader.get(self._space, some), strict=True))
            pause()

    def _load(self, reader: Transaction, pause: Callable[[], object], *, prune: bool) -> None:
        present: set[bytes] = set()
        for page in reader.pages(self._space, SLICE):
            self._shelve(page.items())
            present.update(page)
            pause()
        if prune:
            self._prune(reader.shard, {int.from_bytes(key, "little") for key in present}, pause)

    def _prune(self, shard: int, present: set[int], pause: Callable[[], object]) -> None:
        shards = len(self._revisions)
        for book in self.books.values():
            for count, name in enumerate(list(book), 1):
                placement = book[name][0]
                if placement % shards == shard and placement not in present:
                    del book[name]
                if count % (8 * SLICE) == 0:
                    pause()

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
