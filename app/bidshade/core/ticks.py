"""Rounding to a price step. It is exact: 6,271 ticks of 0.0001 are 0.6271, no more."""

from math import floor

MOST_TICKS = 1e15  # a float holds no more digits, so any price this far up counts as on a tick
LARGEST_UNIT = 1e22  # the last power of ten that a float holds exactly


def as_ratio(tick: float) -> tuple[float, float]:
    """The tick as it is written: its digits, and the power of ten that they are divided by."""
    unit = 1.0
    while unit <= LARGEST_UNIT and tick * unit < MOST_TICKS:
        digits = float(floor(tick * unit + 0.5))
        if digits / unit == tick:
            return digits, unit
        unit *= 10
    return tick, 1.0


def round_up(price: float, tick: float) -> float:
    """The least positive multiple of `tick` that is not below `price`."""
    ticks = price / tick
    if ticks > MOST_TICKS:
        return price
    digits, unit = as_ratio(tick)
    nearest = max(floor(ticks + 0.5), 1)
    rounded = nearest * digits / unit
    return rounded if rounded >= price else (nearest + 1) * digits / unit


def round_down(price: float, tick: float) -> float:
    """The greatest multiple of `tick` that is not above `price`; it may be 0."""
    above = round_up(price, tick)
    if above == price:
        return price
    digits, unit = as_ratio(tick)
    return (floor(above / tick + 0.5) - 1) * digits / unit


def whole(price: float) -> float:
    """As an `int` if it is one, since a client that reads integers may refuse `12.0`."""
    return price if price % 1 else int(price)
