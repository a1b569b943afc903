"""Records kept in a temporary file, so that memory does not grow with a log."""

import os
import tempfile
from collections.abc import Iterator

import numpy as np

from bidshade.core.arrays import Records, joined

RUN = 1 << 19  # records sorted in memory at once


class RecordFile:
    def __init__(self, dtype: np.dtype[np.void]) -> None:
        self.dtype = dtype
        self.count = 0
        self._file = tempfile.TemporaryFile(prefix="bidshade-")  # noqa: SIM115

    def append(self, records: Records) -> None:
        self._file.seek(0, os.SEEK_END)
        self._file.write(records.tobytes())
        self.count += len(records)

    def write(self, start: int, records: Records) -> None:
        """Over records that are there."""
        self._file.seek(start * self.dtype.itemsize)
        self._file.write(records.tobytes())

    def read(self, start: int, stop: int) -> Records:
        records = np.empty(min(stop, self.count) - start, self.dtype)
        self._file.seek(start * self.dtype.itemsize)
        self._file.readinto(records.view(np.uint8).data)
        return records

    def batches(self, size: int) -> Iterator[Records]:
        return (self.read(start, start + size) for start in range(0, self.count, size))

    def sort(self, key: str, run: int = RUN) -> None:
        """A stable merge sort on disk."""
        starts = list(range(0, self.count, run))
        for start in starts:
            self.write(start, _sorted(self.read(start, start + run), key))
        if len(starts) < 2:
            return
        stops = [*starts[1:], self.count]
        reach = max(run // len(starts), 1)
        merged = RecordFile(self.dtype)
        while live := [at for at, stop in enumerate(stops) if starts[at] < stop]:
            heads = {at: self.read(starts[at], min(starts[at] + reach, stops[at])) for at in live}
            # Nothing unread can come before the head that ends first.
            bound, first = min((head[key][-1], at) for at, head in heads.items())
            for at, head in heads.items():
                heads[at] = head[
                    : head[key].searchsorted(bound, "right" if at <= first else "left")
                ]
                starts[at] += len(heads[at])
            merged.append(_sorted(joined(list(heads.values())), key))
        self._file.close()
        self._file = merged._file

    def close(self) -> None:
        self._file.close()


def _sorted(records: Records, key: str) -> Records:
    return records.take(records[key].argsort(kind="stable"))
