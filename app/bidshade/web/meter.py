"""A serving process's own figures, shared with its fellow workers through small files."""

import os
from collections import Counter
from pathlib import Path

import numpy as np
from msgspec import Struct, msgpack

from bidshade.serving.desk import drain

ROUTES = ("/shade", "/shade batch", "/feedback", "/actions")
LATENCY_BOUNDS = tuple(
    micros / 1e6
    for micros in (5, 10, 20, 50, 100, 250, 500, 1000, 2500, 10_000, 50_000, 250_000, 1_000_000)
)


class Snapshot(Struct):
    taken: float
    counters: dict[str, dict[str, float]]  # by metric, then by label
    gauges: dict[str, float]
    latencies: dict[str, list[float]]  # by route: the count in each bucket, then the sum


class Meter:
    """Requests only append a number. Sorting them into buckets is done in bulk, elsewhere."""

    def __init__(self) -> None:
        self.latencies: dict[str, list[float]] = {route: [] for route in ROUTES}
        self.refused: Counter[str] = Counter({"422": 0, "503": 0})
        self._histograms = {route: np.zeros(len(LATENCY_BOUNDS) + 2) for route in ROUTES}

    def histograms(self) -> dict[str, list[float]]:
        for route, histogram in self._histograms.items():
            samples = np.array(drain(self.latencies[route]))
            buckets = np.searchsorted(LATENCY_BOUNDS, samples)
            histogram[:-1] += np.bincount(buckets, minlength=len(histogram) - 1)
            histogram[-1] += samples.sum()
        return {route: histogram.tolist() for route, histogram in self._histograms.items()}


def publish(folder: Path, snapshot: Snapshot) -> None:
    draft = folder / f"{os.getpid()}.draft"
    draft.write_bytes(msgpack.encode(snapshot))
    draft.replace(draft.with_suffix(".figures"))


def read_all(folder: Path) -> list[Snapshot]:
    """A dead worker's last snapshot stays, so that counters never fall."""
    return [msgpack.decode(path.read_bytes(), type=Snapshot) for path in folder.glob("*.figures")]
