"""The one decision: from an impression, its table, its rule and a random number to a bid.

It is plain Python on plain numbers, so that `serving/compiled_decision.py` can compile it as it is.
"""

from collections.abc import Callable
from typing import Any

from bidshade.core.arrays import Floats, Ints
from bidshade.core.controls import Rule
from bidshade.core.legal import bid_near, highest_bid
from bidshade.core.prior import STARTING_TABLE
from bidshade.core.schemas import Impression
from bidshade.core.table import Table, best_bid, win_rate_of
from bidshade.core.ticks import round_down
from bidshade.core.trials import (
    CEILING_PROBE,
    HELD,
    PROBE,
    USUAL,
    Guidance,
    audit_step,
    trial,
    trial_share,
)

FIXED, OFF_TABLE = -1, -2  # beside the kinds of `trials`: the table did not choose the bid
# An impression's value, floor, tick (0 for none), multiplier and `max_shade`.
Terms = tuple[float, float, float, float, float]
# The bid, its win rate, its kind, and the bid that a trial took the place of.
Decision = tuple[float, float, int, float]
Decide = Callable[[Terms, Table, Rule, Guidance, float, float], Decision]
DecideEach = Callable[[Floats, Any, Ints, Rule, Guidance, Floats], None]
NO_BID = 0.0, 0.0, USUAL, 0.0


def terms_of(ask: Impression) -> Terms:
    max_shade = 1.0 if ask.max_shade is None else ask.max_shade
    return ask.value, ask.floor or 0.0, ask.tick or 0.0, ask.multiplier or 1.0, max_shade


def decide(
    terms: Terms, table: Table, rule: Rule, guidance: Guidance, luck: float, shift: float
) -> Decision:
    """For a first-price auction, with `luck` uniform in [0, 1). It is `NO_BID` if none is legal.

    `shift` is what the impression's features add to its log price.
    """
    value, floor, tick, multiplier, _ = terms
    lowest, worth, limit = bounds(terms, rule)
    if rule.fixed_ratio:
        wanted = max(value * min(multiplier, 1.0) * rule.fixed_ratio, lowest)
        return _near(terms, table, shift, wanted, limit, FIXED)

    share, kind = trial_share(guidance), USUAL
    exploring = (luck - share) / (1 - share) if luck >= share else mean_luck(table)
    choice = best_bid(table, value, floor, tick, worth, exploring, lowest, shift)
    if choice is None:
        kind = OFF_TABLE
        choice = best_bid(STARTING_TABLE, value, floor, tick, worth, exploring, lowest, 0.0)
    bid, win_rate = value, 0.0
    if choice is not None:
        bid, win_rate = choice
    if bid > guidance.reach and bid > lowest:
        reach = round_down(guidance.reach, tick) if tick else guidance.reach
        return _near(terms, table, shift, max(reach, lowest) or tick, limit, HELD)
    if kind or bid > limit:
        return _near(terms, table, shift, bid, limit, kind)
    if luck >= share or rule.frozen:
        return bid, win_rate, kind, bid

    highest = highest_bid(min(limit, guidance.reach), bid, tick) or bid
    price, kind = trial(guidance, bid, win_rate, value * multiplier, lowest, highest, luck)
    # Rounding to a coarse tick would make an audit answer another question than the prices do.
    too_coarse = 4 * tick > bid * audit_step(value * multiplier, bid)
    if price <= bid if kind in (PROBE, CEILING_PROBE) else too_coarse:
        return bid, win_rate, USUAL, bid
    if price == bid:
        return bid, win_rate, kind, bid
    price = bid_near(price, highest, tick)
    return price, win_rate_of(table, value, floor, price, shift), kind, bid


def decide_each(
    asks: Floats, tables: Any, spans: Ints, rule: Rule, guidance: Guidance, decisions: Floats
) -> None:
    """Fill `decisions`. A row of `asks` has a value, floor, luck and shift.

    `tables` is an array of bytes, in which `spans` has the start and stop of each row's table.
    """
    for row in range(len(asks)):
        terms = asks[row, 0], asks[row, 1], 0.0, 1.0, 1.0
        table = tables[spans[row, 0] : spans[row, 1]]
        bid, rate, kind, usual = decide(terms, table, rule, guidance, asks[row, 2], asks[row, 3])
        decisions[row] = bid, rate, float(kind), usual


def bounds(terms: Terms, rule: Rule) -> tuple[float, float, float]:
    """The lowest bid allowed, what a win is taken to be worth, and the highest bid allowed."""
    value, floor, _, multiplier, max_shade = terms
    unshaded = value * min(multiplier, 1.0)
    lowest = max(floor, unshaded * (1 - min(rule.max_shade, max_shade)))
    return lowest, value * multiplier * (1 + rule.win_bonus), min(unshaded, rule.max_bid)


def mean_luck(table: Table) -> float:
    """The luck that explores nothing: the middle of the first row's."""
    return 0.5 / table[2]


def _near(
    terms: Terms, table: Table, shift: float, wanted: float, limit: float, kind: int
) -> Decision:
    value, floor, tick, _, _ = terms
    highest = highest_bid(limit, floor, tick)
    if not highest:
        return NO_BID
    bid = bid_near(wanted, highest, tick)
    return bid, win_rate_of(table, value, floor, bid, shift), kind, bid
