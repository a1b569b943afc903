"""The learners' figures. They come from the store, so every replica reports the same ones."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from bidshade.ledger.ledger import CASES
from bidshade.serving.replica import Replica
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
}
# A later notice can take these back, so they are not counters.
NET_TOTALS = {
    "losses": "Bids lost, less those won late.",
    "voided": "Bids voided, less those won after all.",
    "spend": "The sum of the winning bids.",
    "surplus": "Value won less spend.",
}
FAULTS = ("damaged_record", "failed_fit")


def learning_metrics(replica: Replica) -> Iterator[Metric]:
    shards, now = list(replica.summaries.all), replica.clock()
    exchanges: dict[int, list[ExchangeSummary]] = defaultdict(list)
    for shard in shards:
        for exchange, part in shard.exchanges.items():
            exchanges[exchange].append(part)
    yield from _by_exchange(exchanges)

    cases = CounterMetricFamily("bidshade_ledger_cases", "The ledger's odd cases.", labels=["case"])
    for case in CASES:
        count = sum(part.cases.get(case, 0) for parts in exchanges.values() for part in parts)
        cases.add_metric([case], count)
    yield cases
    faults = CounterMetricFamily("bidshade_learner_faults", "Faults survived.", labels=["kind"])
    for kind in FAULTS:
        faults.add_metric([kind], sum(shard.faults.get(kind, 0) for shard in shards))
    yield faults

    begun = replica.shared.current.created
    overall = {
        "learner_lag_seconds": (
            "How far behind the slowest shard is; up to 10 when idle.",
            max(now - (min(shard.time for shard in shards) or begun), 0),
        ),
        "last_roll_timestamp_seconds": (
            "When every shard had last been rolled.",
            min(shard.rolled_at for shard in shards) or begun,
        ),
        "roll_period_seconds": ("The time between rolls.", replica.settings.period),
        "placement_limit": ("The most placements that are kept.", replica.settings.max_placements),
        "exchange_limit": ("The most exchanges that are kept.", replica.settings.max_exchanges),
    }
    for name, (meaning, value) in overall.items():
        yield GaugeMetricFamily(f"bidshade_{name}", meaning, value)
    yield CounterMetricFamily("bidshade_rolls", "Rolls made.", min(shard.rolls for shard in shards))


def _by_exchange(exchanges: dict[int, list[ExchangeSummary]]) -> Iterator[Metric]:
    gauges = NET_TOTALS | {
        "placements": "Placements with stored state.",
        "silence_paused": "1 while the exchange's silent bids are not being learned from.",
    }
    families = {
        name: kind(f"bidshade_{name}", meaning, labels=["exchange"])
        for kind, meanings in ((CounterMetricFamily, TOTALS), (GaugeMetricFamily, gauges))
        for name, meaning in meanings.items()
    }
    for exchange, parts in exchanges.items():
        totals: Counter[str] = Counter()
        for part in parts:
            totals.update(part.totals)
            totals.update(placements=part.placements)
        figures = dict(totals) | {
            "surplus": totals["value_won"] - totals["spend"],
            "silence_paused": any(part.paused for part in parts),
        }
        label = max(part.name for part in parts) or f"#{exchange:08x}"
        for name, family in families.items():
            family.add_metric([label], figures.get(name, 0))
    yield from families.values()
