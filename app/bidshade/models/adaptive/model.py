"""The win rate as a function of the coefficients: ceiling * Phi(index)."""

import math

import numpy as np

from bidshade.core.arrays import Floats
from bidshade.core.table import MOST_LIFT
from bidshade.models.adaptive.posterior import (
    BEND,
    BENDS,
    BUSY,
    DRIFT,
    FLOOR,
    HIGH,
    LEVEL,
    LOW,
    SHAPE,
    SHAPES,
    SLOPE,
    STEP,
    STEPS,
    TIE,
    Posterior,
)
from bidshade.models.compiled import compiled

OUTER_BEND = 2.5  # where the tie to value may change, in standard deviations of log value
INNER_BENDS = (-1.6, -0.9, -0.3, 0.3, 1.0, 1.7, 4.0)
SHAPE_START, SHAPE_WIDTH = -2.5, 0.3  # in the linear index
FLOOR_UNIT = 0.08  # of the typical value: floors far below it say nothing about the price
LEAST_SLOPE, MOST_SLOPE = 0.15, 500.0
SAME_PRICE = 2e-7  # in logs: a bid may have been rounded to float32


@compiled
def normal_cdf(z: float) -> float:
    return 0.5 * math.erfc(-z * math.sqrt(0.5))


@compiled
def normal_pdf(z: float) -> float:
    return math.exp(-0.5 * z * z) / math.sqrt(2 * math.pi)


@compiled
def slope(post: Posterior) -> float:
    return float(min(max(post.mean[SLOPE], LEAST_SLOPE), MOST_SLOPE))


@compiled
def floor_unit(post: Posterior) -> float:
    return FLOOR_UNIT * math.exp(post.origin + post.centre)


@compiled
def floor_lift(post: Posterior, floor: float) -> float:
    """The floor as a covariate: 0 for none, and its logarithm for a high one."""
    return math.log(min(1 + floor / floor_unit(post), MOST_LIFT))


@compiled
def _hinge(post: Posterior, value: float, deviations: float) -> float:
    beyond = value - post.centre - deviations * post.spread
    return float(max(beyond, 0.0) if deviations > 0 else min(beyond, 0.0))


@compiled
def linear_index(post: Posterior, bid: float, value: float, lift: float, gradient: Floats) -> float:
    """Equation 1, for a log bid and log value. Fills `gradient`."""
    gradient[LEVEL] = gradient[DRIFT] = 1.0
    gradient[SLOPE] = bid
    gradient[TIE] = -value
    gradient[HIGH] = -_hinge(post, value, OUTER_BEND)
    gradient[LOW] = -_hinge(post, value, -OUTER_BEND)
    gradient[FLOOR] = -lift
    if post.size == BUSY:
        for bend in range(BENDS):
            gradient[BEND + bend] = -_hinge(post, value, INNER_BENDS[bend])
    total = 0.0
    for at in range(min(post.size, SHAPE)):
        total += gradient[at] * post.mean[at]
    return total


@compiled
def level(post: Posterior, value: float, lift: float) -> float:
    """The log bid at which equation 1 is 0: about the median price, with no shift."""
    return -linear_index(post, 0.0, value, lift, np.empty(SHAPE)) / slope(post)


@compiled
def index(
    post: Posterior, bid: float, value: float, lift: float, shift: float, gradient: Floats
) -> float:
    """Equation 2: the probit of the win rate at the posterior mean. Fills `gradient`."""
    linear = linear_index(post, bid - shift, value, lift, gradient)
    if post.size != BUSY:
        return linear
    total, stretch = linear, 1.0
    for shape in range(SHAPES):  # smooth ramps, each the integral of a triangle
        middle = SHAPE_START + shape * SHAPE_WIDTH
        past = min(max((linear - middle) / SHAPE_WIDTH, -1.0), 1.0)
        ramp = past - 0.5 * past * abs(past) + (0.5 if middle > 0 else -0.5)
        gradient[SHAPE + shape] = ramp
        total += ramp * post.mean[SHAPE + shape]
        stretch += (1 - abs(past)) / SHAPE_WIDTH * post.mean[SHAPE + shape]
    for at in range(SHAPE):
        gradient[at] *= max(stretch, 0.2)
    for step in range(STEPS):
        low, high = post.knots[step], post.knots[step + 1]
        ramp = 0.0
        if bid >= high - SAME_PRICE:
            ramp = 1.0
        elif bid > low and not post.sharp[step]:
            ramp = (bid - low) / (high - low)
        gradient[STEP + step] = ramp
        total += ramp * post.mean[STEP + step]
    return total
