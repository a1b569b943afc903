"""From a posterior to a win-rate table: which prices it lists, and how it explores."""

import math

import numpy as np

from bidshade.core.arrays import Floats, Records
from bidshade.learners.adaptive.model import (
    floor_unit,
    index,
    linear_index,
    normal_cdf,
    normal_pdf,
    slope,
)
from bidshade.learners.adaptive.posterior import (
    BUSY,
    FLOOR,
    SLOPE,
    STEP,
    STEPS,
    TIE,
    Posterior,
    load,
    project,
)
from bidshade.learners.compiled import compiled

THIN_SHAPE = (1, 1, 38)  # bands, rows, points
BUSY_SHAPE = (14, 3, 28)
# In standard deviations of log value. The first and last only say what the end bands aim at.
EDGES = (-2.6, -1.5, -0.9, -0.45, -0.05, 0.3, 0.65, 1.0, 1.35, 1.75, 2.25, 3.0, 4.5, 7.0, 11.0)
THIN_EDGES = (-1.8, 2.4)
NEARLY_BEST = 0.85  # prices that keep this share of the surplus are listed closely
ACROSS = 1.0
SCAN = 32
DARING = 0.45  # how far the alternatives stray, in posterior standard deviations
THIN_JITTER = 0.5
NEGLIGIBLE = 0.04  # a shift in log price
SPIKE = 0.15
TILT_FREE = 0.1


@compiled
def tabulate(
    work: Records,
    cells: Floats,
    states: Floats,
    noise: Floats,
    prices: Floats,
    rates: Floats,
    deviations: Floats,
    bands: Floats,
    whole: Floats,
) -> None:
    """Fill each state's table. `bands[state, band]` gets its lower edge, anchor and tilt."""
    post = work[0]
    root, draw = np.empty((BUSY, BUSY)), np.zeros(BUSY)
    grid, scan = np.empty(prices.shape[2]), np.empty((3, SCAN))
    for row in range(len(states)):
        load(post, cells, states[row])
        busy = post.size == BUSY
        floor_tie = _floor_tie(post)
        if busy:
            _cholesky(post, root)
        for band in range(prices.shape[1]):
            low = post.centre + post.spread * (EDGES[band] if busy else THIN_EDGES[0])
            high = post.centre + post.spread * (EDGES[band + 1] if busy else THIN_EDGES[1])
            value = (low + high) / 2
            tilt, gap = _choose_prices(post, low, high, scan, grid, prices[row, band])
            for point in range(len(grid)):
                prices[row, band, point] *= math.exp(-floor_tie * post.lift)
            bands[row, band, 0] = math.exp(post.origin + low)
            bands[row, band, 1] = math.exp(post.origin + value)
            bands[row, band, 2] = tilt
            if busy:
                for at in range(BUSY):
                    draw[at] = 0.0
                    for other in range(at + 1):
                        draw[at] += DARING * root[at, other] * noise[row, band, other]
            _fill_rates(post, value, tilt, grid, draw, rates[row, band], deviations[row, band])
        doubt = min(math.sqrt(post.covariance[SLOPE, SLOPE]) / slope(post), 0.5)
        whole[row, 0] = 0.0 if busy else 0.4 + THIN_JITTER * doubt / slope(post) / gap
        whole[row, 1], whole[row, 2] = floor_unit(post), floor_tie


@compiled
def _floor_tie(post: Posterior) -> float:
    """The price's elasticity to the floor. A busy placement's exact prices yield only to proof."""
    tie = min(max(post.mean[FLOOR] / slope(post), -1.0), 2.0)
    if post.size == BUSY and (
        post.mean[FLOOR] ** 2 < 4 * post.covariance[FLOOR, FLOOR]
        or abs(tie) * math.sqrt(post.lift_variance) < NEGLIGIBLE
    ):
        return 0.0
    return float(tie)


@compiled
def _cholesky(post: Posterior, root: Floats) -> None:
    for row in range(post.size):
        for column in range(row + 1):
            rest = post.covariance[row, column]
            for at in range(column):
                rest -= root[row, at] * root[column, at]
            if column < row:
                root[row, column] = rest / root[column, column] if root[column, column] else 0.0
            else:
                root[row, row] = math.sqrt(rest) if rest > 1e-9 * post.covariance[row, row] else 0.0


@compiled
def _choose_prices(
    post: Posterior, low: float, high: float, scan: Floats, grid: Floats, prices: Floats
) -> tuple[float, float]:
    """List prices for log values from `low` to `high`. Returns the tilt and the usual gap."""
    value, steepness = (low + high) / 2, slope(post)
    median = -linear_index(post, 0.0, value, post.lift) / steepness
    median = min(max(median, value - 25), value + 25)
    rise = linear_index(post, 0.0, low, post.lift) - linear_index(post, 0.0, high, post.lift)
    tilt = min(max(rise / steepness / (high - low), 0.0), 1.1)
    index(post, min(median, value), value, post.lift)
    reach = math.sqrt(1 + max(project(post), 0.0)) / steepness
    # Seen from the anchor, the band's values span only what the tilt leaves.
    half = abs(1 - tilt) * (high - low) / 2
    top = min(median + 4.5 * reach, value + half)
    bottom = min(median, value - half) - min(3.5 * reach, 5.0)
    gap = (top - bottom) / (SCAN - 1)
    for at in range(SCAN):
        scan[0, at] = math.exp(bottom + at * gap - value)
        scan[1, at] = index(post, bottom + at * gap, value, post.lift) / (reach * steepness)
        scan[2, at] = normal_cdf(scan[1, at])
    first, last = SCAN - 1, 0
    for worth in (math.exp(-half), math.exp(half)):
        most = 0.0
        for at in range(SCAN):
            most = max(most, scan[2, at] * (worth - scan[0, at]))
        for at in range(SCAN):
            if scan[2, at] * (worth - scan[0, at]) >= NEARLY_BEST * most:
                first, last = min(first, max(at - 1, 0)), max(last, min(at + 1, SCAN - 1))
    start, stop = bottom + first * gap, bottom + last * gap
    far = max(median + 4.5 * reach, stop + reach)
    grid[0], grid[1], grid[2], grid[3], grid[4] = bottom - 12, bottom - gap, start, stop, far
    count = 5
    if post.size == BUSY:
        spiky = False
        for step in range(STEPS):
            if start < post.knots[step + 1] < stop:
                width = post.knots[step + 1] - post.knots[step]
                jump = post.mean[STEP + step] - 2 * math.sqrt(
                    post.covariance[STEP + step, STEP + step]
                )
                spiky |= jump > SPIKE + (0.0 if post.sharp[step] else 2 * steepness * width)
        if spiky or tilt * (high - low) < TILT_FREE:
            tilt = 0.0
            count = _add_knots(post, start, stop, grid, count)
    while count < len(grid):
        widest, most = 1, 0.0
        for at in range(1, count - 1):
            width = (grid[at + 1] - grid[at]) * (1.0 if start <= grid[at] < stop else 0.2)
            if width > most:
                widest, most = at, width
        count = _insert(grid, count, (grid[widest] + grid[widest + 1]) / 2)
    for at in range(len(grid)):
        prices[at] = math.exp(post.origin + grid[at])
        if post.size == BUSY:
            for knot in range(STEPS + 1):
                if post.knots[knot] == grid[at]:
                    prices[at] = post.prices[knot]
    return tilt, (stop - start) / (0.7 * len(grid))


@compiled
def _add_knots(post: Posterior, start: float, stop: float, grid: Floats, count: int) -> int:
    """List the knots between two log prices; if they are too many, those with the highest steps."""
    taken = 0
    while count < len(grid) - 6:
        best, most = -1, -math.inf
        for step in range(STEPS):
            at = STEP + step
            height = post.mean[at] + math.sqrt(post.covariance[at, at])
            if step + 1 < STEPS and not post.sharp[step + 1]:  # a jump may lie just below the next
                height = max(height, 0.5 * post.mean[at + 1])
            if start < post.knots[step + 1] < stop and not taken >> step & 1 and height > most:
                best, most = step, height
        if best < 0:
            break
        taken |= 1 << best
        count = _insert(grid, count, post.knots[best + 1])
    return count


@compiled
def _insert(grid: Floats, count: int, price: float) -> int:
    at = count
    while at and grid[at - 1] > price:
        grid[at] = grid[at - 1]
        at -= 1
    grid[at] = price
    return count + 1


@compiled
def _fill_rates(
    post: Posterior,
    value: float,
    tilt: float,
    grid: Floats,
    draw: Floats,
    rates: Floats,
    deviations: Floats,
) -> None:
    """The posterior mean's row, then the rows of a draw and of its mirror image."""
    top = post.ceiling
    across = 0.0  # one band stands for all of a thin placement's values, so doubt of the tie counts
    if post.size != BUSY:
        across = post.covariance[TIE, TIE] + tilt * (
            tilt * post.covariance[SLOPE, SLOPE] - 2 * post.covariance[SLOPE, TIE]
        )
        across *= ACROSS * post.spread**2
    for point in range(len(grid)):
        probit = index(post, grid[point], value, post.lift)
        variance = max(project(post) + across, 0.0)
        widening = math.sqrt(1 + variance)
        deviations[point] = top * normal_pdf(probit / widening) * math.sqrt(variance) / widening
        stray = 0.0
        for at in range(post.size):
            stray += post.gradient[at] * draw[at]
        for row in range(len(rates)):
            rate = top * normal_cdf((probit + (0.0, stray, -stray)[row]) / widening)
            rates[row, point] = max(rate, rates[row, point - 1]) if point else 0.0
