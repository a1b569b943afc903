"""The tables in a serving process's memory, kept in step with the store."""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from bidshade.core.records import placement_key
from bidshade.core.table import Table, is_whole
from bidshade.state.tables import FeedItem, decode_table, read_feed, table_space
from bidshade.state.transaction import Transaction
from bidshade.store.base import Store

log = logging.getLogger(__name__)
Book = dict[str, tuple[int, Table]]  # an exchange's placements: their ids and tables, by name
# Tables read at a time. A request waits for the interpreter while a slice is being read.
SMALL_SLICE, LARGE_SLICE = 32, 1024
GENTLE_SECONDS = 0.5  # a refresh that has taken this long is falling behind, and hurries


class Catalog:
    """One learner's tables. Only one thread changes it; any may read.

    What notices changed is fetched at once. Rolled tables and whole reloads are many and can wait,
    so they are chores, done a slice at a time.
    """

    def __init__(self, store: Store, learner: str, shards: int) -> None:
        self._store, self._learner, self._space = store, learner, table_space(learner)
        self.books: dict[int, Book] = {}
        self._revisions: list[bytes | None] = [None] * shards
        self._rolled: dict[int, list[bytes]] = {}
        self._stale: set[int] = set()
        self._chore: Iterator[bool] = iter(())
        self._slice = LARGE_SLICE

    def size(self) -> int:
        return sum(map(len, list(self.books.values())))

    def refresh(self, revisions: Sequence[bytes], *, urgent: bool = True) -> None:
        """Follow each shard's feed. If `urgent`, finish the chores too."""
        hurry_at = time.monotonic() + (0 if urgent else GENTLE_SECONDS)
        for shard, (old, new) in enumerate(zip(self._revisions, revisions, strict=True)):
            if old == new:
                continue
            self._slice = SMALL_SLICE if time.monotonic() < hurry_at else LARGE_SLICE
            if old is None:
                all(self._load(shard, set()))
            elif (feed := read_feed(Transaction(self._store, shard), old, new)) is None:
                self._stale.add(shard)
            else:
                all(self._fetch(shard, self._digest(shard, feed)))
            self._revisions[shard] = new
        self._slice = LARGE_SLICE if urgent else SMALL_SLICE
        while urgent and self.do_chore():
            pass

    def do_chore(self) -> bool:
        """Do one slice of the chores. Returns whether there was any."""
        if next(self._chore, False):
            return True
        if self._stale:
            self._chore = self._reload(set(self._stale))
        elif self._rolled:
            self._chore = self._fetch_rolled(next(iter(self._rolled)))
        else:
            return False
        return True

    def _digest(self, shard: int, feed: list[FeedItem]) -> list[bytes]:
        """Apply removals and note rolls. Returns the keys to fetch now."""
        written = []
        for changes in filter(None, (item.learners.get(self._learner) for item in feed)):
            for exchange, name in changes.removed:
                self.books.get(exchange, {}).pop(name, None)
            written += changes.written
            if changes.rolled:
                self._rolled.setdefault(shard, []).extend(changes.rolled)
        return written

    def _fetch(self, shard: int, runs: list[bytes]) -> Iterator[bool]:
        reader, start = Transaction(self._store, shard), 0
        keys = np.unique(np.frombuffer(b"".join(runs), np.uint64)).view("V8")
        while some := keys[start : start + self._slice].tolist():
            self._shelve(zip(some, reader.get(self._space, some), strict=True))
            start += len(some)
            yield True

    def _load(self, shard: int, present: set[int]) -> Iterator[bool]:
        for page in Transaction(self._store, shard).pages(self._space, self._slice):
            self._shelve(page.items())
            present.update(np.frombuffer(b"".join(page), "<u8").tolist())
            yield True

    def _fetch_rolled(self, shard: int) -> Iterator[bool]:
        with self._or_reload({shard}):
            yield from self._fetch(shard, self._rolled.pop(shard))

    def _reload(self, shards: set[int]) -> Iterator[bool]:
        self._stale -= shards
        with self._or_reload(shards):
            present: dict[int, set[int]] = {shard: set() for shard in shards}
            for shard in shards:
                yield from self._load(shard, present[shard])
            for book in list(self.books.values()):
                yield from self._prune(book, present)

    def _prune(self, book: Book, present: dict[int, set[int]]) -> Iterator[bool]:
        for count, name in enumerate(list(book), 1):
            if known := book.get(name):
                placement, shard = known[0], known[0] % len(self._revisions)
                # Ask again, since the feed may have brought it after the scan had passed.
                unseen = shard in present and placement not in present[shard]
                if unseen and self._store.get(shard, self._space, [placement_key(placement)]) == [
                    None
                ]:
                    del book[name]
            if count % (8 * self._slice) == 0:
                yield True

    @contextmanager
    def _or_reload(self, shards: set[int]) -> Iterator[None]:
        """A chore that fails halfway is made up for by loading its shards again."""
        try:
            yield
        except Exception:
            self._stale |= shards
            raise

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
