"""Rounding to a price step. It is exact: 6,271 ticks of 0.0001 are 0.6271, no more."""

from fractions import Fraction
from functools import lru_cache


@lru_cache(maxsize=256)
def _decimal(tick: float) -> tuple[int, int]:
    return Fraction(repr(tick)).as_integer_ratio()


def round_up(price: float, tick: float) -> float:
    """The least positive multiple of `tick` that is not below `price`."""
    step, unit = _decimal(tick)
    top, bottom = price.as_integer_ratio()
    ticks = top * unit // (bottom * step) or 1
    rounded = ticks * step / unit
    return rounded if rounded >= price else (ticks + 1) * step / unit


def round_down(price: float, tick: float) -> float:
    """The greatest multiple of `tick` that is not above `price`; it may be 0."""
    step, unit = _decimal(tick)
    top, bottom = price.as_integer_ratio()
    ticks = top * unit // (bottom * step) + 1
    rounded = ticks * step / unit
    return rounded if rounded <= price else (ticks - 1) * step / unit
