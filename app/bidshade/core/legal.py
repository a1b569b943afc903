"""Bids that need no table. Each respects the floor, the value and the tick, which is 0 for none."""

import math

from bidshade.core.schemas import BadInput, Impression
from bidshade.core.ticks import round_down, round_up


def highest_bid(value: float, floor: float, tick: float) -> float:
    """It is 0 if there is none."""
    highest = round_down(value, tick) if tick else value
    return highest if highest >= floor else 0.0


def unshaded_value(ask: Impression) -> float:
    """What would be bid with no shading."""
    return ask.value * min(ask.multiplier or 1.0, 1.0)


def unshaded_bid(ask: Impression, max_bid: float = math.inf) -> float | None:
    """For a second-price (2) or a fixed-price (3) auction."""
    floor, limit = ask.floor or 0.0, min(unshaded_value(ask), max_bid)
    if ask.at == 2:
        return highest_bid(limit, floor, ask.tick or 0.0) or None
    return floor if 0 < floor <= limit else None


def bid_near(wanted: float, highest: float, tick: float) -> float:
    """`wanted`, which is at least the floor, rounded up to a tick but not past `highest`."""
    return min(round_up(wanted, tick) if tick else wanted, highest) or highest


def check_own_bid(bid: float, value: float, floor: float) -> None:
    if not floor <= bid <= value:
        raise BadInput("Expected a price from `floor` to `value` - at `$.own_bid`")
