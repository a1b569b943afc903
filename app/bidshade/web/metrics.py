"""/metrics: this host's workers summed, and the learners' figures as the store has them."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from threading import Lock

import numpy as np
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from bidshade.core.records import BID
from bidshade.serving.intake import Intake
from bidshade.serving.replica import Replica
from bidshade.web import meter
from bidshade.web.learning_metrics import learning_metrics
from bidshade.web.meter import LATENCY_BOUNDS, ROUTES, Meter, Snapshot

DEAD_AFTER_SECONDS = 10
COUNTERS = {
    "answers": ("source", "Answers of /shade, by what decided the bid."),
    "notices": ("kind", "Notices and actions received."),
    "notice_prices": ("result", "Notices with a min_to_win, by whether it was a price."),
    "refused_requests": ("status", "Requests to the hot routes that got an error."),
    "store_errors": ("operation", "Failed calls to the store."),
    "dropped_bids": ("reason", "Bids whose records were dropped, approximately."),
}
GAUGES = {
    "table_age_seconds": "Time since the tables were last known to match the store.",
    "tables": "Tables in memory.",
}


class Metrics(Collector):
    def __init__(self, replica: Replica, intake: Intake, own: Meter, folder: Path | None) -> None:
        """`folder` is where the workers meet, if there are several."""
        self._replica, self._intake, self._meter, self._folder = replica, intake, own, folder
        self._lock = Lock()

    def snapshot(self) -> Snapshot:
        """Call this about once a second: it also empties the lists of latencies."""
        replica = self._replica
        counters: dict[str, Mapping[str, float]] = {
            "answers": replica.shader.answered,
            "notices": self._intake.received,
            "notice_prices": replica.reader.prices,
            "refused_requests": self._meter.refused,
            "store_errors": {"read": replica.trouble.count, "write": replica.outbox.trouble.count},
            "dropped_bids": {"store_unavailable": replica.outbox.dropped_bytes // BID.itemsize},
        }
        gauges = {
            "table_age_seconds": time.monotonic() - replica.refreshed_at,
            "tables": sum(catalog.size() for catalog in replica.catalogs.values()),
        }
        with self._lock:
            copies = {name: dict(counts) for name, counts in counters.items()}
            snapshot = Snapshot(time.monotonic(), copies, gauges, self._meter.histograms())
            if self._folder:
                with suppress(OSError):  # a full disk leaves the last snapshot standing
                    meter.publish(self._folder, snapshot)
        return snapshot

    def collect(self) -> Iterator[Metric]:
        own = self.snapshot()
        snapshots = (self._folder and meter.read_all(self._folder)) or [own]
        yield from _counters(snapshots)
        yield _latencies(snapshots)
        alive = [one for one in snapshots if own.taken - one.taken < DEAD_AFTER_SECONDS] or [own]
        for name, meaning in GAUGES.items():
            yield GaugeMetricFamily(f"bidshade_{name}", meaning, max(a.gauges[name] for a in alive))
        yield GaugeMetricFamily("bidshade_workers", "Serving processes on this host.", len(alive))
        if self._replica.joined:
            yield from learning_metrics(self._replica)


def _counters(snapshots: Iterable[Snapshot]) -> Iterator[Metric]:
    for name, (label, meaning) in COUNTERS.items():
        totals: Counter[str] = Counter()
        for snapshot in snapshots:
            totals.update(snapshot.counters[name])
        family = CounterMetricFamily(f"bidshade_{name}", meaning, labels=[label])
        for text, total in totals.items():
            family.add_metric([text], total)
        yield family


def _latencies(snapshots: Iterable[Snapshot]) -> Metric:
    family = HistogramMetricFamily(
        "bidshade_request_seconds", "Time in the handler of answered requests.", labels=["route"]
    )
    bounds = [*map(str, LATENCY_BOUNDS), "+Inf"]
    for route in ROUTES:
        *counts, seconds = np.sum([snapshot.latencies[route] for snapshot in snapshots], axis=0)
        family.add_metric([route], list(zip(bounds, np.cumsum(counts), strict=True)), seconds)
    return family
