"""Remembers which rows of auction logs were sent to the learners, so that none counts twice.

Learners take a batch once, by its digest. That is not enough when a log has grown, since its last
chunk then has new rows and a new digest. So the ids of a batch's rows are stored before it is sent,
and a later run puts the same rows in the same batch. Sending that again is harmless, and completes
a run that was interrupted. Only the newest ids are kept; older chunks are known by their digests.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from bidshade.core.arrays import Bools, Ids, Records
from bidshade.core.effects import Features
from bidshade.core.records import exchange_id
from bidshade.core.store_keys import ROWS_SPACE, SPLIT_SPACE, history_key
from bidshade.state.history import is_learned, send_history
from bidshade.state.shared import Shared
from bidshade.state.transaction import Transaction
from bidshade.store.base import SHARED, Store

MOST_IDS = 4_000_000  # at 8 bytes each
KEY_COST = 16  # of a batch, in ids


@dataclass(frozen=True)
class Batch:
    exchange: str
    chunk: bytes  # the digest of the chunk that it is a part of
    rows: Bools  # of that chunk
    digest: bytes | None  # None if it was sent, and can't be put together as it was
    new_ids: Ids | None = None  # if they are not remembered


class TaughtRows:
    def __init__(self, store: Store, shared: Shared) -> None:
        self._store, self._shared = store, shared
        pages = Transaction(store, SHARED).pages(ROWS_SPACE, 50)
        stored = sorted({key: ids for page in pages for key, ids in page.items()}.items())
        self._digests = [key[8:] for key, _ in stored]
        self._sizes = np.array([len(ids) // 8 for _, ids in stored], np.int64)
        ids = np.frombuffer(b"".join(ids for _, ids in stored), "<u8")
        order = ids.argsort()
        self._ids, self._batch = ids[order], np.arange(len(stored)).repeat(self._sizes)[order]
        self._kept = deque((key, len(ids) // 8 + KEY_COST) for key, ids in stored)
        self._cost = sum(cost for _, cost in self._kept)
        self._serial = int.from_bytes(stored[-1][0][:8]) if stored else 0

    def batches(self, exchange: str, digest: bytes, ids: Ids) -> Iterator[Batch]:
        """A chunk's rows, as the batches that they were sent in and one of those that were not."""
        batch_of = np.full(len(ids), -1)
        if len(self._ids):
            at = np.minimum(self._ids.searchsorted(ids), len(self._ids) - 1)
            batch_of = np.where(self._ids[at] == ids, self._batch[at], -1)
        numbers, sizes = np.unique(batch_of[batch_of >= 0], return_counts=True)
        for number, size in zip(numbers.tolist(), sizes.tolist(), strict=True):
            earlier = self._digests[number] if size == self._sizes[number] else None
            yield Batch(exchange, digest, batch_of == number, earlier)
        fresh = batch_of < 0
        if not fresh.any():
            return
        if self._store.get(SHARED, SPLIT_SPACE, [_key(exchange, digest)]) != [None]:
            yield Batch(exchange, digest, fresh, None)
        elif fresh.all():
            yield Batch(exchange, digest, fresh, digest, ids)
        else:
            own = blake2b(np.sort(ids[fresh]).astype("<u8").tobytes(), digest_size=16).digest()
            yield Batch(exchange, digest, fresh, own, ids[fresh])

    def send(
        self,
        batch: Batch,
        placements: Sequence[str],
        outcomes: Records,
        features: Sequence[Features],
    ) -> bool:
        """As `send_history`. Returns whether the rows are new."""
        store, shared, digest, is_new = self._store, self._shared, batch.digest, False
        if digest and batch.new_ids is not None:
            is_new = not is_learned(store, shared, batch.exchange, placements[0], batch.chunk)
            if is_new:
                self._remember(batch, digest, batch.new_ids)
            elif digest != batch.chunk:
                return False
        if digest:  # even if known, since an interrupted run may have reached only some shards
            send_history(store, shared, batch.exchange, placements, outcomes, digest, features)
        return is_new

    def _remember(self, batch: Batch, digest: bytes, ids: Ids) -> None:
        self._serial += 1
        key = self._serial.to_bytes(8) + digest
        writes: list[tuple[bytes, bytes | None]] = [(key, ids.astype("<u8").tobytes())]
        self._kept.append((key, len(ids) + KEY_COST))
        self._cost += len(ids) + KEY_COST
        while self._cost > MOST_IDS:
            oldest, cost = self._kept.popleft()
            self._cost -= cost
            writes.append((oldest, None))
        for transaction in Transaction.attempts(self._store, SHARED):
            transaction.put(ROWS_SPACE, writes)
            if digest != batch.chunk:
                transaction.put(SPLIT_SPACE, [(_key(batch.exchange, batch.chunk), b"1")])
            if transaction.commit():
                return


def _key(exchange: str, digest: bytes) -> bytes:
    return history_key(exchange_id(exchange), digest)
