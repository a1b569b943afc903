"""The bid to make when the service has not answered."""

from bidshade.core.legal import bid_near, highest_bid, unshaded_bid, unshaded_value
from bidshade.core.schemas import Answer, Impression, ShadowAnswer

SOURCE = "fallback"


def fallback(ask: Impression, ratio: float | None) -> Answer:
    """It has no ticket. With no `ratio`, first-price auctions get no bid."""
    value, floor, tick = unshaded_value(ask), ask.floor or 0.0, ask.tick or 0.0
    if ask.at and ask.at != 1:
        return Answer(unshaded_bid(ask), None, None, SOURCE)
    if ask.own_bid:
        return ShadowAnswer(ask.own_bid, None, None, SOURCE, None)
    highest = highest_bid(value, floor, tick)
    if not highest or ratio is None:
        return Answer(None, None, None, SOURCE)
    if ask.max_shade is not None:
        ratio = max(ratio, 1 - ask.max_shade)
    return Answer(bid_near(max(value * ratio, floor), highest, tick), None, None, SOURCE)
