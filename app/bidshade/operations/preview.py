"""What /shade would decide, with no ticket, record, count or trial."""

from typing import NamedTuple

from bidshade.core.controls import Rule
from bidshade.core.decision import FIXED, OFF_TABLE, decide, mean_luck, terms_of
from bidshade.core.experiments import Group
from bidshade.core.prior import STARTING_TABLE
from bidshade.core.schemas import Impression
from bidshade.core.table import Table
from bidshade.core.trials import USUAL, Guidance
from bidshade.serving.exchange import ServedExchange
from bidshade.serving.shader import digits, in_group

DRAWS = 96  # evenly spread, to find how far exploration reaches


class Preview(NamedTuple):
    """With no exploration."""

    bid: float | None
    win_rate: float | None
    kind: int
    source: str
    table: Table  # that the bid came from
    rule: Rule
    reach: float
    shift: float


def preview(exchange: ServedExchange, ask: Impression, group: Group | None = None) -> Preview:
    """For a first-price auction, in an A/B group or outside any."""
    name = digits(ask.placement, "placement")
    known, rule = exchange.tables.get(name), exchange.rule_for(name, ask.labels)
    table, source = (known.table, "learned") if known else (exchange.prior, "prior")
    if group:
        table, source, rule = in_group(group, exchange, name, table, source, rule)
    reach = exchange.guide.by_shard[0].reach
    shift = exchange.shifter.shift(name, ask.features)
    bid, win_rate, kind, _ = decide(
        terms_of(ask), table, rule, Guidance(reach), mean_luck(table), shift
    )
    if not bid:
        return Preview(None, None, USUAL, "no-bid", table, rule, reach, shift)
    if kind == OFF_TABLE:
        table, source = STARTING_TABLE, "prior"
    elif kind == FIXED and not group:
        source = "fixed"
    return Preview(bid, win_rate, kind, source, table, rule, reach, shift)


def bid_with(ask: Impression, seen: Preview, luck: float, shift: float) -> float | None:
    bid, *_ = decide(terms_of(ask), seen.table, seen.rule, Guidance(seen.reach), luck, shift)
    return bid or None


def explored(ask: Impression, seen: Preview) -> list[float]:
    """Bids that exploration can lead to."""
    lucks = ((draw + 0.5) / DRAWS for draw in range(DRAWS))
    return [bid for luck in lucks if (bid := bid_with(ask, seen, luck, seen.shift))]
