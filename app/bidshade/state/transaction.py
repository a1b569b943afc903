"""Reads and writes on one shard, committed together or not at all."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from msgspec import DecodeError, msgpack

from bidshade.state.envelope import unwrap, wrap
from bidshade.store.base import Changes, Store, StoreError

log = logging.getLogger(__name__)
T = TypeVar("T")
MOST_ATTEMPTS = 100


def commit_number(revision: bytes) -> int:
    return int.from_bytes(revision[:8])


class Transaction:
    """Reads see its own writes. A damaged record is reported and reads as missing."""

    def __init__(self, store: Store, shard: int, revision: bytes = b"") -> None:
        self.store, self.shard, self.revision = store, shard, revision
        # The random half tells apart two histories of equal length, as after a failover.
        self.next_revision = (commit_number(revision) + 1).to_bytes(8) + os.urandom(8)
        self.damaged = 0
        self._changes = Changes()

    @classmethod
    def begin(cls, store: Store, shard: int) -> "Transaction":
        return cls(store, shard, store.revisions([shard])[0])

    @classmethod
    def attempts(cls, store: Store, shard: int) -> Iterator["Transaction"]:
        """For a shard that anyone may change: a new one each time that a commit has lost."""
        for _ in range(MOST_ATTEMPTS):
            yield cls.begin(store, shard)
        raise StoreError("too many changes at once")

    def reader_of(self, shard: int) -> "Transaction":
        """Of any shard. In this one it sees these writes."""
        return self if shard == self.shard else Transaction(self.store, shard)

    @property
    def has_writes(self) -> bool:
        return bool(self._changes.drops) or any(self._changes.writes.values())

    def get(self, space: str, keys: Sequence[bytes]) -> list[bytes | None]:
        written = self._changes.writes.get(space)
        if not written:
            return self._fetch(space, keys)
        missing = [key for key in keys if key not in written]
        fetched = iter(self._fetch(space, missing))
        return [written[key] if key in written else next(fetched) for key in keys]

    def get_one(self, space: str, key: bytes) -> bytes | None:
        return self.get(space, [key])[0]

    def get_struct(self, space: str, key: bytes, kind: type[T]) -> T | None:
        stored = self.get_one(space, key)
        try:
            return msgpack.decode(stored, type=kind) if stored else None
        except DecodeError:
            self._report(space, key)
            return None

    def page(
        self, space: str, cursor: bytes | None, count: int
    ) -> tuple[dict[bytes, bytes], bytes | None]:
        """Some records that the space already had, and the cursor to go on from or None."""
        if space in self._changes.drops:
            return {}, None
        found, cursor = self.store.scan(self.shard, space, cursor, count)
        opened = {key: unwrap(raw) or self._report(space, key) for key, raw in found.items()}
        written = self._changes.writes.get(space, {})
        opened |= {key: written[key] for key in written.keys() & opened.keys()}
        return {key: contents for key, contents in opened.items() if contents}, cursor

    def pages(self, space: str, count: int = 2000) -> Iterator[dict[bytes, bytes]]:
        found, cursor = self.page(space, None, count)
        yield found
        while cursor is not None:
            found, cursor = self.page(space, cursor, count)
            yield found

    def everything(self, space: str) -> dict[bytes, bytes]:
        """All of a small space, with this transaction's writes."""
        stored = {key: record for page in self.pages(space) for key, record in page.items()}
        found = stored | self._changes.writes.get(space, {})
        return {key: record for key, record in found.items() if record}

    def put_struct(self, space: str, key: bytes, value: object) -> None:
        self.put(space, [(key, msgpack.encode(value))])

    def put(self, space: str, items: Iterable[tuple[bytes, bytes | None]]) -> None:
        self._changes.space(space).update(items)

    def drop(self, space: str) -> None:
        self._changes.writes.pop(space, None)
        self._changes.drops.append(space)

    def checkpoint(self) -> Callable[[], None]:
        """A function that takes back the writes that are made from now on."""
        writes = {space: dict(items) for space, items in self._changes.writes.items()}
        changes = Changes(writes, self._changes.drops[:])
        return lambda: setattr(self, "_changes", changes)

    def commit(self, consumed: str | None = None) -> bool:
        """False if someone else has committed since this began."""
        writes = {
            space: {key: None if value is None else wrap(value) for key, value in items.items()}
            for space, items in self._changes.writes.items()
            if items
        }
        changes = Changes(writes, self._changes.drops, consumed)
        return self.store.commit(self.shard, self.revision, self.next_revision, changes)

    def _fetch(self, space: str, keys: Sequence[bytes]) -> list[bytes | None]:
        if space in self._changes.drops:
            return [None] * len(keys)
        records = self.store.get(self.shard, space, keys) if keys else []
        return [
            None if raw is None else unwrap(raw) or self._report(space, key)
            for key, raw in zip(keys, records, strict=True)
        ]

    def _report(self, space: str, key: bytes) -> bytes | None:
        self.damaged += 1
        if self.damaged <= 3:
            log.error("record %s of %s in shard %d is damaged", key.hex(), space, self.shard)
        return None
