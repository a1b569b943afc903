"""Whether the service runs as its operators think it does."""

from collections.abc import Iterator
from threading import Lock

from prometheus_client.core import GaugeMetricFamily, Metric

from bidshade.operations.unmatched import Matcher
from bidshade.serving.store_view import StoreView
from bidshade.store.base import StoreError
from bidshade.web.metrics.learning import count_by_kind


class SetupMetrics:
    def __init__(self, view: StoreView) -> None:
        self._view, self._matcher = view, Matcher(view)
        self._lock = Lock()

    def collect(self) -> Iterator[Metric]:
        shared = self._view.shared
        yield GaugeMetricFamily(
            "bidshade_store_lost_timestamp_seconds",
            "When the store was last found to have lost data, or 0.",
            shared.current.lost_at or 0,
        )
        yield GaugeMetricFamily(
            "bidshade_differing_settings",
            "Settings that must agree, and differ from another running process's.",
            len(shared.agreement.differences),
        )
        if self._view.table_caches:  # only then has every shard been read once
            yield self._unmatched()

    def _unmatched(self) -> Metric:
        controls = [one for one in self._view.shared.current.controls if not one.labels]
        with self._lock:
            try:
                idle = self._matcher.unmatched(controls, read=not self._view.trouble.ongoing)
            except StoreError:
                idle = self._matcher.unmatched(controls, read=False)
        family = GaugeMetricFamily(
            "bidshade_unmatched_controls", "Scopes with a control and no bids.", labels=["kind"]
        )
        for kind, count in count_by_kind(idle).items():
            family.add_metric([kind], count)
        return family
