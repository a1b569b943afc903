"""Cuts a log into parcels, each with a digest by which the service knows it a second time.

Cuts and digests follow the rows' meaning and not a file's bytes, so they are the same in any format
and in the company of other logs. Changing them would make logs already taught count again.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from bidshade.core.arrays import Ids, Ints, Records
from bidshade.offline.logs.auctions import AUCTION
from bidshade.offline.logs.reader import Log

WINDOW = 600  # seconds of the clock in a parcel of a log with times
TYPICAL = 4096  # rows in a parcel of a log without
MOST = 65_536


@dataclass(frozen=True)
class Parcel:
    exchange: str
    auctions: Records
    digest: bytes


def parcels(log: Log) -> Iterator[Parcel]:
    digests = (blake2b(name.encode(), digest_size=8).digest() for name in log.placements)
    name_hashes = np.frombuffer(b"".join(digests), "<u8")
    repeats: Counter[tuple[int, int, bytes]] = Counter()
    for piece in _pieces(log, name_hashes):
        exchanges = log.exchange_of[piece["placement"]]
        for exchange in np.unique(exchanges).tolist():
            auctions = piece[exchanges == exchange]
            # Sorted, because a warehouse exports rows of one time in any order.
            hashes = np.sort(_row_hashes(auctions, name_hashes, log.timed)).astype("<u8")
            content = blake2b(hashes.tobytes(), digest_size=12).digest()
            # Two stretches of one log that happen to be alike are both news.
            key = (0 if log.timed else int(piece["source"][0]), exchange, content)
            yield Parcel(log.exchanges[exchange], auctions, content + repeats[key].to_bytes(4))
            repeats[key] += 1


def _pieces(log: Log, name_hashes: Ids) -> Iterator[Records]:
    rest: Records = np.empty(0, AUCTION)
    for batch in log.batches():
        rest, start = np.concatenate([rest, batch], dtype=AUCTION), 0
        cuts = _cuts(rest, name_hashes, log.timed)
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


def _cuts(auctions: Records, name_hashes: Ids, timed: bool) -> Ints:
    """The rows that begin a piece."""
    if timed:
        return np.flatnonzero(np.diff(auctions["time"] // WINDOW)) + 1
    marked = _row_hashes(auctions[1:], name_hashes, timed) % TYPICAL == 0
    return np.flatnonzero(marked | (np.diff(auctions["source"]) != 0)) + 1


def _row_hashes(auctions: Records, name_hashes: Ids, timed: bool) -> Ids:
    hashes: Ids = name_hashes[auctions["placement"]]
    for name in ("value", "floor", "bid", "won", "low", "high", *["time"] * timed):
        column = auctions[name].astype(np.float64)
        hashes = _mix(hashes ^ np.where(np.isnan(column), -1.0, column).view(np.uint64))
    return hashes


def _mix(bits: Ids) -> Ids:
    """SplitMix64's finaliser. No library's row hash promises to be the same in its next release."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
