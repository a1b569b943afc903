"""What a store promises. It knows nothing about auctions.

A store is divided into shards. Each has an append-only log and named spaces of keys and values.
Anyone may append. Spaces change only through `commit`, which swaps the shard's revision, so of two
writers that began from one revision exactly one succeeds. That fences a learner that lost its
lease, makes a repeated commit harmless, and exposes a failover that lost one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

SHARED = -1  # the shard for what belongs to the whole service; it has no log


class StoreError(Exception):
    """The store is down, slow or full. A write that raised this may still have landed."""


def lease_runs(since: float, until: float, now: float) -> bool:
    """A lease from the future means that the clock stepped back, and must not outlive that."""
    return since - 1 < now < until


@dataclass
class Changes:
    """One commit. Space names are the program's own, never users' text; keys are any bytes."""

    writes: dict[str, dict[bytes, bytes | None]] = field(default_factory=dict)  # None deletes
    drops: list[str] = field(default_factory=list)  # whole spaces, dropped before the writes
    consumed: str | None = None  # the position up to which the log is done with

    def space(self, name: str) -> dict[bytes, bytes | None]:
        return self.writes.setdefault(name, {})


class Store(Protocol):
    """Safe to share among threads. Nothing connects until it is used.

    Every method but `close` either returns or raises `StoreError` within a few seconds, and works
    again by itself once the fault has passed.
    """

    def append(self, entries: Mapping[int, bytes]) -> None:
        """Add one entry to each of these shards' logs. On return they are all durable."""

    def read(self, shard: int, limit: int, after: str | None = None) -> list[tuple[str, bytes]]:
        """The oldest entries that no commit has consumed, with their positions."""

    def revisions(self, shards: Sequence[int]) -> list[bytes]:
        """Each shard's revision; empty before its first commit."""

    def commit(self, shard: int, revision: bytes, new_revision: bytes, changes: Changes) -> bool:
        """Apply all the changes durably, or none and return False if `revision` is stale."""

    def get(self, shard: int, space: str, keys: Sequence[bytes]) -> list[bytes | None]: ...

    def scan(
        self, shard: int, space: str, cursor: bytes | None, count: int
    ) -> tuple[dict[bytes, bytes], bytes | None]:
        """About `count` items and the next cursor, which is None at the start and at the end.

        A key that is present throughout comes at least once.
        """

    def spaces(self, shard: int) -> list[str]:
        """The names of the spaces that hold anything."""

    def lease(self, group: str, member: str, status: bytes, seconds: float) -> None:
        """Be a member of `group` for this long on the store's own clock; 0 leaves it."""

    def members(self, group: str) -> dict[str, bytes]:
        """The status of each member whose lease still runs."""

    def weaknesses(self) -> list[str]:
        """A sentence for each way in which the store's own settings could lose what it took."""

    def size(self) -> int:
        """Bytes in use: Redis's memory, or the embedded store's live pages."""

    def close(self) -> None: ...
