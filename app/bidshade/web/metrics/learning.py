"""The learners' figures. They come from the store, so every replica reports the same ones."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from bidshade.core.controls import Control, Rule
from bidshade.ledger.ledger import CASES
from bidshade.operations.exchanges import ExchangeState, exchange_state, parts_by_exchange
from bidshade.serving.store_view import StoreView
from bidshade.settings import Settings
from bidshade.state.summary import ExchangeSummary

TOTALS = {
    "bids": "Bids in the ledger.",
    "wins": "Bids won.",
    "predicted_wins": "The sum of the bids' predicted win rates.",
    "value": "The value of all impressions bid on.",
    "offered": "The sum of all bids.",
    "value_won": "The value of the impressions won.",
    "actions": "Actions reported.",
    "revenue": "Revenue reported.",
    "held_bids": "Bids held within reach of the prices that the exchange has shown.",
    "audits": "Bids moved to test reported prices.",
    "probes": "Bids raised to test a silence or a ceiling.",
    "probe_wins": "Probes won.",
    "probe_spend": "The sum of the probes that won or heard nothing.",
    "probe_cost": "The part of that sum which is above the usual bids.",
}
LEVELS = {
    # A later notice can take these four back, so they are not counters.
    "losses": "Bids lost, less those won late.",
    "voided": "Bids voided, less those won after all.",
    "spend": "The sum of the winning bids.",
    "surplus": "Value won less spend.",
    "placements": "Placements with stored state.",
    "silence_paused": "1 while the exchange's silent bids are not being learned from.",
    "ceiling": "The share of bids that can be heard to win at any price.",
}
FAULTS = ("damaged_record", "failed_fit")


class LearningFigures(Struct):
    read_at: float  # from the store, on this host's monotonic clock
    exchanges: dict[str, dict[str, float]]  # totals, levels and the ledger's cases
    troubles: dict[str, list[tuple[str, str, int]]]  # by exchange: condition, scope, since
    faults: dict[str, int]
    controls: dict[str, int]
    applied_until: float
    rolled_at: float
    rolls: int


def learning_figures(view: StoreView) -> LearningFigures:
    read_at, shards, shared = view.polled_at, view.summaries.all[:], view.shared.current
    by_name = parts_by_exchange(shards)
    states = {name: exchange_state(name, parts) for name, parts in by_name.items()}
    return LearningFigures(
        read_at,
        exchanges={name: _sum_shards(parts, states[name]) for name, parts in by_name.items()},
        troubles={name: _earliest(state) for name, state in states.items()},
        faults={kind: sum(shard.faults.get(kind, 0) for shard in shards) for kind in FAULTS},
        # One for a label is an advertiser's choice, and must not sound the kill switch's alarm.
        controls=count_by_kind([one for one in shared.controls if not one.labels]),
        applied_until=min(shard.time for shard in shards) or shared.created,
        rolled_at=min(shard.rolled_at for shard in shards) or shared.created,
        rolls=min(shard.rolls for shard in shards),
    )


def count_by_kind(controls: Sequence[Control]) -> dict[str, int]:
    given = {kind: [getattr(one, kind) for one in controls] for kind in Rule._fields}
    return {
        kind: sum(one is not None and one is not False for one in some)
        for kind, some in given.items()
    }


def learning_metrics(figures: LearningFigures, settings: Settings, now: float) -> Iterator[Metric]:
    for kind, meanings in ((CounterMetricFamily, TOTALS), (GaugeMetricFamily, LEVELS)):
        for name, meaning in meanings.items():
            family = kind(f"bidshade_{name}", meaning, labels=["exchange"])
            for exchange, sums in figures.exchanges.items():
                family.add_metric([exchange], sums.get(name, 0))
            yield family
    cases = CounterMetricFamily(
        "bidshade_ledger_cases", "The ledger's odd cases.", labels=["exchange", "case"]
    )
    for exchange, sums in figures.exchanges.items():
        for case in CASES:
            cases.add_metric([exchange, case], sums.get(case, 0))
    faults = CounterMetricFamily("bidshade_learner_faults", "Faults survived.", labels=["kind"])
    controls = GaugeMetricFamily("bidshade_controls", "Scopes with a control.", labels=["kind"])
    for family, counts in ((faults, figures.faults), (controls, figures.controls)):
        for name, count in counts.items():
            family.add_metric([name], count)
    troubles = GaugeMetricFamily(
        "bidshade_trouble_since_timestamp_seconds",
        "Present while the exchange, or one of its placements, is in this condition.",
        labels=["exchange", "condition", "scope"],
    )
    for exchange, found in figures.troubles.items():
        for condition, scope, since in found:
            troubles.add_metric([exchange, condition, scope], since)
    yield from (cases, faults, controls, troubles)

    yield CounterMetricFamily("bidshade_rolls", "Rolls made.", figures.rolls)
    lag = max(now - figures.applied_until, 0)
    for name, meaning, value in (
        ("learner_lag_seconds", "How far behind the slowest shard is.", lag),
        ("last_roll_timestamp_seconds", "When every shard was last rolled.", figures.rolled_at),
        ("roll_period_seconds", "The time between rolls.", settings.period),
        ("placement_limit", "The most placements that are kept.", settings.max_placements),
        ("exchange_limit", "The most exchanges that are kept.", settings.max_exchanges),
    ):
        yield GaugeMetricFamily(f"bidshade_{name}", meaning, value)


def _earliest(state: ExchangeState) -> list[tuple[str, str, int]]:
    """Placements' names stay out of labels."""
    latest_first = sorted(state.troubles, key=lambda one: -one.since)
    since = {
        (one.condition, "placement" if one.placement else "exchange"): one.since
        for one in latest_first
    }
    return [(*labels, time) for labels, time in since.items()]


def _sum_shards(parts: list[ExchangeSummary], state: ExchangeState) -> dict[str, float]:
    sums: Counter[str] = Counter()
    for part in parts:
        sums.update(part.totals)
        sums.update(part.cases, placements=part.placements)
    return dict(sums) | {
        "surplus": sums["value_won"] - sums["spend"],
        "silence_paused": float(any(part.evidence.paused for part in parts)),
        "ceiling": state.ceiling,
    }
