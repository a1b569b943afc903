"""The share of the value that would have earned the most, chosen with hindsight."""

from dataclasses import dataclass

import numpy as np

from bidshade.core.arrays import Floats, Records
from bidshade.offline.logs import Log

# Each whole percent, and smaller shares for values far above the market.
RATIOS = np.concatenate(
    [np.outer([1, 10, 100], [1, 2, 3, 5, 7]).ravel() / 1e5, np.arange(1, 101) / 100]
)
PLACEMENTS_AT_ONCE = 65_536  # each takes two rows as long as RATIOS


@dataclass(frozen=True)
class BestRatios:
    """Judged by the surplus of sure wins. Of equals, the highest ratio."""

    overall: float
    by_placement: Floats
    surplus: Floats  # of the whole log, at each of RATIOS


def ratio_bids(auctions: Records, ratio: Floats | float) -> Floats:
    """That share of the value, raised to the floor; NaN where no bid is legal."""
    bids = np.maximum(ratio * auctions["value"], auctions["floor"])
    return np.where((bids > 0) & (bids <= auctions["value"]), bids, np.nan)


def best_ratios(log: Log) -> BestRatios:
    total, best = np.zeros(len(RATIOS)), []
    for first in range(0, len(log.placements), PLACEMENTS_AT_ONCE):
        surplus = _surplus(log, first, min(PLACEMENTS_AT_ONCE, len(log.placements) - first))
        total += surplus.sum(axis=0)
        best.append(_best(surplus))
    return BestRatios(float(_best(total)), np.concatenate(best), total)


def _best(surplus: Floats) -> Floats:
    ratios: Floats = RATIOS[::-1][surplus[..., ::-1].argmax(axis=-1)]
    return ratios


def _surplus(log: Log, first: int, count: int) -> Floats:
    """[placement, ratio]. An auction is entered once, at the least ratio that wins it."""
    at_floor, values = np.zeros((2, count, len(RATIOS)))
    for auctions in log.batches():
        place = auctions["placement"] - first
        needed = np.maximum(auctions["high"], auctions["floor"])
        winnable = (place >= 0) & (place < count) & (needed < auctions["value"])
        place, needed, value, floor = (
            column[winnable] for column in (place, needed, auctions["value"], auctions["floor"])
        )
        least = np.minimum(RATIOS.searchsorted(needed / value), len(RATIOS) - 1)
        # Division and multiplication round differently, and the bid is made by multiplying.
        least -= (least > 0) & (RATIOS[least - 1] * value >= needed)
        least += RATIOS[least] * value < needed
        np.add.at(values, (place, least), value)
        # Where the floor itself wins, every lower ratio bids the floor.
        floored = (floor == needed) & (least > 0)
        np.add.at(at_floor, (place[floored], least[floored] - 1), (value - floor)[floored])
    np.cumsum(values, axis=1, out=values)
    np.cumsum(at_floor[:, ::-1], axis=1, out=at_floor[:, ::-1])
    values *= 1 - RATIOS
    values += at_floor
    surplus: Floats = values
    return surplus
