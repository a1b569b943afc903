"""The win-rate table that every learner publishes, and Algorithm 2 on it.

A table is plain bytes, so that loading one costs nothing and the garbage collector never sees it.
After an 8-byte header come float64 cells:

    the value at which each band after the first begins
    for each band:  anchor, tilt, prices, then for each row: win rates, breaks
    (float16) the standard deviation of each band's first row
    (BY_LEVEL only) a first log value, a step, and the log price level at each of LEVELS such steps
    floor unit, floor tie

A band's prices ascend, and are multiplied by (value / anchor) ** tilt: a tilt of 0 makes them
absolute and a tilt of 1 makes them shares of the value. Where floors foretell prices, they are also
multiplied by (1 + floor / floor unit) ** floor tie. Row 0 is the posterior mean and the others are
alternatives to explore with. `breaks[k]` is the value above which a higher price beats price k.

An impression's features give it a `shift` in log price, and the header says what that does. A
SHIFTED table's prices are multiplied by exp(shift). A BY_LEVEL table puts exp(level + shift) in the
value's place, both to find the band and to tilt it, so that spikes can stay at their own prices.
"""

import math
import struct
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bidshade.core.arrays import Floats
from bidshade.core.ticks import round_up

Table = bytes
UNSHIFTED, SHIFTED, BY_LEVEL = 1, 2, 3
LEVELS = 12
MOST_LIFT = 1e6
_NO_SURPLUS = -math.inf
HEADER = struct.Struct("<BBBBf")  # layout, bands, rows, points, jitter


def header_of(table: Table) -> tuple[int, int, int, int, float]:
    return HEADER.unpack_from(table)


def cells_of(table: Table) -> Sequence[float]:
    return memoryview(table).cast("d")


def best_bid(
    table: Table,
    value: float,
    floor: float,
    tick: float,
    worth: float,
    luck: float,
    lowest: float = 0.0,
    shift: float = 0.0,
) -> tuple[float, float] | None:
    """Algorithm 2: the legal bid with the most `win rate * (worth - bid)`, and its win rate.

    The candidates are the floor and the table's prices, each rounded up to a tick. `worth` is the
    value unless surplus is being traded for wins. `luck`, uniform in [0, 1), picks the row and then
    moves the bid by up to `jitter` prices. None means that no price of the table fits the value.
    `lowest` raises the floor for the bid alone: only the exchange's own floor foretells prices.
    """
    _, _, rows, points, jitter = header_of(table)
    cells = cells_of(table)
    first, scale = _find_band(table, value, floor, shift)
    floor, row = max(floor, lowest), min(math.floor(luck * rows), rows - 1)
    luck, to_rate = luck * rows - row, points * (1 + 2 * row)
    end, to_break = first + points, to_rate + points
    at = bisect_left(cells, worth / scale, first + to_break, end + to_break - 1) - to_break
    bid = cells[at] * scale
    if floor or tick or not 0.0 < bid <= value:
        at, bid = _best_legal(cells, first, end, to_rate, scale, at, value, floor, tick, worth)
        if not bid:
            return None
    steps = (luck - 0.5) * 2.0 * jitter + 0.5
    if not 0.0 <= steps < 1.0:
        moved = at + math.floor(steps)
        if first <= moved < end:
            price = cells[moved] * scale
            if tick:
                price = round_up(price, tick)
            if floor < price < value:
                at, bid = moved, price
    if tick or bid == floor:
        return bid, _rate_at(cells, first, end, points, bid / scale)
    return bid, cells[at + points]


def win_rate_of(table: Table, value: float, floor: float, bid: float, shift: float = 0.0) -> float:
    """The mean win rate of a bid that was chosen some other way."""
    first, scale = _find_band(table, value, floor, shift)
    points = header_of(table)[3]
    return _rate_at(cells_of(table), first, first + points, points, bid / scale)


def _find_band(table: Table, value: float, floor: float, shift: float) -> tuple[int, float]:
    """The cell of the band's first price, and what its prices are multiplied by."""
    layout, bands, rows, points, _ = header_of(table)
    cells = cells_of(table)
    key = _level(cells, value, shift) if layout == BY_LEVEL else value
    first = bands + 2 + (bisect_right(cells, key, 1, bands) - 1) * _band_width(rows, points)
    tilt = cells[first - 1]
    scale: float = ((key / cells[first - 2]) ** tilt or 1.0) if tilt else 1.0
    if shift and layout == SHIFTED:
        scale *= math.exp(shift)
    if floor and cells[-1]:
        scale = scale * min(1.0 + floor / cells[-2], MOST_LIFT) ** cells[-1] or 1.0
    return first, scale


def _band_width(rows: int, points: int) -> int:
    return 2 + points * (1 + 2 * rows)


def _level(cells: Sequence[float], value: float, shift: float) -> float:
    """Straight lines between the listed levels, and on past the ends."""
    steps = (math.log(value or 1e-30) - cells[-LEVELS - 4]) / cells[-LEVELS - 3]
    step = math.floor(min(max(steps, 0.0), LEVELS - 2.0))
    below = cells[step - LEVELS - 2]
    return math.exp(below + (cells[step - LEVELS - 1] - below) * (steps - step) + shift)


def _best_legal(
    cells: Sequence[float],
    first: int,
    end: int,
    to_rate: int,
    scale: float,
    free: int,
    value: float,
    floor: float,
    tick: float,
    worth: float,
) -> tuple[int, float]:
    """The best cell and bid within floor, tick and value, given the best cell `free` of them.

    The bid is 0 if there is none.
    """
    if not 0.0 < cells[first] * scale <= value:
        return 0, 0.0
    low = bisect_right(cells, floor / scale, first, end) if floor else first
    best_at, best, most = 0, 0.0, _NO_SURPLUS
    # Surplus falls along the envelope on each side of `free`, and no cell rises above it. So the
    # walk down, and then the walk up, ends at the first corner that can't beat the best so far.
    to_break = to_rate + end - first
    at, step = (free, -1) if free >= low else (low, 1)
    while at < end:
        price, rate = cells[at] * scale, cells[at + to_rate]
        if rate * (worth - price) > most:
            bid = round_up(price, tick) if tick else price
            surplus = rate * (worth - bid)
            if surplus > most and floor <= bid <= value:
                best_at, best, most = at, bid, surplus
                if bid == price and at == free:
                    break
        elif most >= 0.0 and cells[at + to_break - 1] != cells[at + to_break]:
            if step > 0:
                break
            at = low
        at += step
        if at < low:
            at, step = free + 1, 1
    if floor:
        lowest = round_up(floor, tick) if tick else floor
        if lowest <= value:
            rate = _rate_at(cells, first, end, to_rate, lowest / scale)
            if rate * (worth - lowest) >= most:
                return low - 1, lowest
    return best_at, best


def _rate_at(cells: Sequence[float], first: int, end: int, to_rate: int, price: float) -> float:
    """A row's win rate at any price: straight lines from (0, 0) through its points, then flat."""
    at = bisect_right(cells, price, first, end) - 1
    if at < first:
        return cells[first + to_rate] * (price / cells[first])
    rate = cells[at + to_rate]
    if at == end - 1:
        return rate
    below, above = cells[at], cells[at + 1]
    return rate + (cells[at + to_rate + 1] - rate) * ((price - below) / (above - below))


@dataclass(frozen=True)
class Curve:
    """What a table says about impressions of one value."""

    prices: Floats
    rows: Floats
    deviations: Floats

    @property
    def win_rates(self) -> Floats:
        mean: Floats = self.rows[0]
        return mean

    def win_rate(self, bid: float) -> float:
        points = len(self.prices)
        cells = cells_of(np.append(self.prices, self.win_rates).tobytes())
        return _rate_at(cells, 0, points, points, float(bid))


def curve(table: Table, value: float, floor: float = 0.0, shift: float = 0.0) -> Curve:
    _, bands, rows, points, _ = header_of(table)
    first, scale = _find_band(table, value, floor, shift)
    width = _band_width(rows, points)
    block = np.frombuffer(table, np.float64, width - 2, 8 * first)
    after_bands, band = 8 * bands * (1 + width), (first - bands) // width
    deviations = np.frombuffer(table, np.float16, points, after_bands + 2 * band * points)
    return Curve(
        block[:points] * scale,
        block[points:].reshape(rows, 2, points)[:, 0],
        deviations.astype(np.float64),
    )


def is_whole(table: Table) -> bool:
    """Whether these bytes have the format and the length that their header promises."""
    if len(table) < HEADER.size:
        return False
    layout, bands, rows, points, _ = header_of(table)
    size = 8 * cell_count(layout, bands, rows, points)
    return bool(UNSHIFTED <= layout <= BY_LEVEL and len(table) == size)


def cell_count(layout: int, bands: int, rows: int, points: int) -> int:
    tail = 2 + (LEVELS + 2) * (layout == BY_LEVEL)
    return bands * (1 + _band_width(rows, points)) + (bands * points + 3) // 4 + tail
