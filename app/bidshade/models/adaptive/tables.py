"""From a posterior to a win-rate table, and how the table explores."""

import math

import numpy as np

from bidshade.core.arrays import Floats, Records
from bidshade.core.table import BY_LEVEL, SHIFTED, UNSHIFTED
from bidshade.models.adaptive.bands import Band, band_by_level, band_by_value, list_levels
from bidshade.models.adaptive.model import (
    floor_unit,
    index,
    normal_cdf,
    normal_pdf,
    slope,
)
from bidshade.models.adaptive.posterior import (
    BUSY,
    FLOOR,
    SLOPE,
    Posterior,
    load,
    project_change,
)
from bidshade.models.adaptive.prices import SCAN, choose_prices
from bidshade.models.compiled import compiled

DARING = 0.45  # how far the alternatives stray, in posterior standard deviations
THIN_JITTER = 0.5  # of the doubt in the slope, as a move in log price
NEGLIGIBLE = 0.04  # a shift in log price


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
    levels: Floats,
) -> None:
    """Fill each state's table, drawing its alternatives from standard normal `noise`.

    `bands[state, band]` gets the lower edge, anchor and tilt, and `whole[state]` gets the jitter,
    floor unit, floor tie and layout. Tables are by level if `levels` has any columns.
    """
    post = work[0]
    root, draw = np.empty((BUSY, BUSY)), np.zeros(BUSY)
    grid, scan = np.empty(prices.shape[2]), np.empty((2, SCAN))
    for row in range(len(states)):
        load(post, cells, states[row])
        busy = post.size == BUSY
        floor_tie = _floor_tie(post)
        if busy:
            _cholesky(post, root)
        if levels.shape[1]:
            list_levels(post, levels[row])
        layout = BY_LEVEL if levels.shape[1] else SHIFTED
        for band in range(prices.shape[1]):
            span = band_by_level(post, band) if levels.shape[1] else band_by_value(post, band)
            tilt, gap, spike = choose_prices(post, span, scan, grid, prices[row, band])
            if spike and layout == SHIFTED:  # shifts hardly vary, and must not move the spike
                layout = UNSHIFTED
            bands[row, band, 0] = math.exp(post.origin + span.low)
            bands[row, band, 1] = math.exp(post.origin + (span.low + span.high) / 2)
            bands[row, band, 2] = tilt
            if busy:
                for at in range(BUSY):
                    draw[at] = 0.0
                    for other in range(at + 1):
                        draw[at] += DARING * root[at, other] * noise[row, band, other]
            _fill_rates(post, span, grid, draw, rates[row, band], deviations[row, band])
        scale = math.exp(-floor_tie * post.lift - post.shift * (layout == SHIFTED))
        for band in range(prices.shape[1]):
            for point in range(len(grid)):
                prices[row, band, point] *= scale
        doubt = min(math.sqrt(post.covariance[SLOPE, SLOPE]) / slope(post), 0.5)
        jitter = min(0.4 + THIN_JITTER * doubt / slope(post) / gap, 8.0)
        # Where values or shifts vary widely, so do bids, and jitter would only cost.
        whole[row, 0] = 0.0 if busy else jitter * math.exp(-2 * span.half**2)
        whole[row, 1], whole[row, 2], whole[row, 3] = floor_unit(post), floor_tie, layout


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
def _fill_rates(
    post: Posterior,
    band: Band,
    grid: Floats,
    draw: Floats,
    rates: Floats,
    deviations: Floats,
) -> None:
    """The posterior mean's row, then the rows of a draw and of its mirror image."""
    top, gradient, change = post.ceiling, np.empty(post.size), np.empty(post.size)
    last, gain = np.zeros(post.size), np.zeros(post.size)
    blur = post.shift_doubt * slope(post) ** 2
    for point in range(len(grid)):
        probit = index(post, grid[point], band.value, post.lift, band.shift, gradient)
        for at in range(post.size):  # few ramps differ from one price to the next
            change[at], last[at] = gradient[at] - last[at], gradient[at]
        variance = max(project_change(post, gradient, change, gain) + blur, 0.0)
        widening = math.sqrt(1 + variance)
        deviations[point] = top * normal_pdf(probit / widening) * math.sqrt(variance) / widening
        stray = 0.0
        for at in range(post.size):
            stray += gradient[at] * draw[at]
        for row in range(len(rates)):
            rate = top * normal_cdf((probit + (0.0, stray, -stray)[row]) / widening)
            rates[row, point] = max(rate, rates[row, point - 1]) if point else 0.0
