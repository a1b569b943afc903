"""Cuts a log into chunks for a warm start, with what the service can know them by a second time.

Cuts, digests and ids follow the rows' meaning and not a file's bytes, so they are the same in any
format and in the company of other logs. Changing them would make logs already taught count again.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from bidshade.core.arrays import Ids, Ints, Records, joined
from bidshade.offline.logs.hashing import mix, name_hashes, row_hashes
from bidshade.offline.logs.reader import Log

WINDOW = 600  # seconds of the clock in a chunk of a log with times
TYPICAL = 4096  # rows in a chunk of a log without
MOST = 65_536
FIRST_WITH_FEATURES = 250
_BID = ("value", "floor", "bid")
_OUTCOME = ("won", "low", "high")


@dataclass(frozen=True)
class Chunk:
    exchange: str
    auctions: Records
    digest: bytes
    row_ids: Ids


def chunks(log: Log) -> Iterator[Chunk]:
    names, ids = name_hashes(log.placements), _RowIds(log)
    repeats: Counter[tuple[int, int, bytes]] = Counter()
    pieces = _pieces(log, names)
    for piece in _starting_small(pieces) if log.categories else pieces:
        exchanges = log.exchange_of[piece["placement"]]
        for exchange in np.unique(exchanges).tolist():
            auctions = piece[exchanges == exchange]
            # Sorted, because a warehouse exports rows of one time in any order.
            hashes = np.sort(row_hashes(auctions, names, _BID + _OUTCOME + ("time",) * log.timed))
            content = blake2b(hashes.astype("<u8").tobytes(), digest_size=12).digest()
            # Two stretches of one log that happen to be alike are both news.
            key = (0 if log.timed else int(piece["source"][0]), exchange, content)
            digest = content + repeats[key].to_bytes(4)
            yield Chunk(log.exchanges[exchange], auctions, digest, ids.of(auctions, exchange))
            repeats[key] += 1


class _RowIds:
    """An id leaves out the outcome where it can, so that a late win makes no new row."""

    def __init__(self, log: Log) -> None:
        pairs = zip(log.exchange_of.tolist(), log.placements, strict=True)
        self._names = name_hashes(f"{log.exchanges[at]}\0{name}" for at, name in pairs)
        self._timed = log.timed
        # Two files of constant bids differ only in their outcomes.
        self._untimed_fields = _BID if log.joined else (*_BID, "won")
        self._sums: dict[tuple[int, int], Ids] = {}
        self._latest: dict[int, tuple[float, Counter[int]]] = {}

    def of(self, auctions: Records, exchange: int) -> Ids:
        if self._timed:
            return self._by_time(auctions, exchange)
        # With no time, a row is known by all the rows that lead up to it in its file.
        key = (int(auctions["source"][0]), exchange)
        sums = row_hashes(auctions, self._names, self._untimed_fields).cumsum()
        sums += self._sums.get(key, np.uint64(0))
        self._sums[key] = sums[-1:]
        return mix(sums)

    def _by_time(self, auctions: Records, exchange: int) -> Ids:
        """Rows that are alike are numbered, even across the chunks of one crowded moment."""
        hashes, times = row_hashes(auctions, self._names, (*_BID, "time")), auctions["time"]
        order = hashes.argsort(kind="stable")
        numbers = np.empty(len(hashes), np.uint64)
        numbers[order] = np.arange(len(hashes)) - hashes[order].searchsorted(hashes[order])
        time, seen = self._latest.get(exchange, (-1.0, Counter()))
        if times[0] == time:
            numbers += np.array([seen[one] for one in hashes.tolist()], np.uint64)
        if times[-1] != time:
            seen = Counter()
        seen.update(hashes[times == times[-1]].tolist())
        self._latest[exchange] = (times[-1], seen)
        return mix(hashes + numbers)


def _starting_small(pieces: Iterator[Records]) -> Iterator[Records]:
    """Features' effects are refitted between chunks, and at first they change the most."""
    seen = 0
    for piece in pieces:
        while len(piece):
            first, piece = np.split(piece, [max(seen, FIRST_WITH_FEATURES)])
            seen += len(first)
            yield first


def _pieces(log: Log, names: Ids) -> Iterator[Records]:
    rest: Records = np.empty(0, log.dtype)
    for batch in log.batches():
        rest, start = joined([rest, batch]), 0
        cuts = _cuts(rest, names, log.timed)
        for at, stop in enumerate([*cuts.tolist(), len(rest)]):
            while stop - start > MOST:
                times = rest["time"][start : start + MOST + 1]
                size = int(times.searchsorted(times[-1])) or MOST  # keeping equal times together
                yield rest[start : start + size]
                start += size
            if at < len(cuts):
                yield rest[start:stop]
                start = stop
        rest = rest[start:]
    yield rest


def _cuts(auctions: Records, names: Ids, timed: bool) -> Ints:
    """The rows that begin a piece."""
    if timed:
        return np.flatnonzero(np.diff(auctions["time"] // WINDOW)) + 1
    marked = row_hashes(auctions[1:], names, _BID + _OUTCOME) % TYPICAL == 0
    return np.flatnonzero(marked | (np.diff(auctions["source"]) != 0)) + 1
