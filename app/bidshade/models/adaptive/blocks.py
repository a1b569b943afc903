"""The three blocks of coefficients that a busy placement earns, and how much each is trusted."""

from bidshade.models.adaptive import knots
from bidshade.models.adaptive.model import SHAPE_WIDTH, level, slope
from bidshade.models.adaptive.posterior import (
    BEND,
    BUSY,
    SHAPE,
    STEP,
    THIN,
    Posterior,
    absorb_one,
)
from bidshade.models.compiled import compiled

STARTS = (BEND, SHAPE, STEP, BUSY)
FIRST_ROUGHNESS = (0.025**2, 0.04**2, 0.02)
LEAST_ROUGHNESS = (0.01**2, 0.015**2, 0.002)
MOST_ROUGHNESS = (0.3**2, 0.3**2, 0.3)
FIRST_WEIGHT = 0.4  # of FIRST_ROUGHNESS, in well-measured coefficients
FREEDOM = (4.0, 4.0, 1.2)  # of each block's Student-t prior
RISE, FALL = 2.5, 0.5  # a step's evidence for its own variance: prices pile up, but never down
TOLERATED_FALL = 0.05  # in the index


@compiled
def _width(post: Posterior, at: int) -> float:
    """What a coefficient's prior variance is proportional to."""
    if at < SHAPE:
        return slope(post) ** 2
    if at < STEP:
        return 1.0
    step = at - STEP
    return float((post.knots[step + 1] - post.knots[step]) * slope(post) + post.sharp[step])


@compiled
def grow(post: Posterior) -> None:
    """Add the blocks, at their priors."""
    median = post.shift + level(post, post.centre, post.lift)
    reach = min(3 / slope(post), 4.0) + post.spread + post.shift_variance**0.5
    middle = min(median, post.centre + post.spread)
    knots.lay(post, middle - reach, middle + reach)
    post.size = BUSY
    for at in range(THIN):
        post.variance[at] = 0.0
    for block in range(3):
        post.roughness[block] = FIRST_ROUGHNESS[block]
        for at in range(STARTS[block], STARTS[block + 1]):
            for other in range(BUSY):
                post.covariance[at, other] = post.covariance[other, at] = 0.0
            post.mean[at] = 0.0
            post.covariance[at, at] = post.variance[at] = post.roughness[block] * _width(post, at)


@compiled
def shrink(post: Posterior) -> None:
    """Drop the blocks, leaving the other coefficients to explain what they can."""
    for at in range(THIN, BUSY):
        absorb_one(post, at, 0.0, 1e6 / post.variance[at])
    post.size = THIN


@compiled
def absorb_block_priors(post: Posterior, share: float) -> None:
    for at in range(THIN, post.size):
        absorb_one(post, at, 0.0, share / post.variance[at])


@compiled
def weigh_blocks(post: Posterior) -> None:
    """Empirical Bayes: refit each block's roughness, then each coefficient's own variance."""
    for block in range(3):
        squares, measured = FIRST_WEIGHT * FIRST_ROUGHNESS[block], FIRST_WEIGHT
        for at in range(STARTS[block], STARTS[block + 1]):
            squares += post.roughness[block] * post.mean[at] ** 2 / post.variance[at]
            measured += max(1 - post.covariance[at, at] / post.variance[at], 0.0)
        roughness = (post.roughness[block] * squares / measured) ** 0.5
        roughness = min(max(roughness, LEAST_ROUGHNESS[block]), MOST_ROUGHNESS[block])
        post.roughness[block] = roughness
        freedom = FREEDOM[block]
        for at in range(STARTS[block], STARTS[block + 1]):
            evidence = 1.0 if at < STEP else RISE if post.mean[at] > 0 else FALL
            square = evidence * post.mean[at] ** 2 + post.covariance[at, at]
            variance = (freedom * roughness * _width(post, at) + square) / (freedom + 1)
            absorb_one(post, at, 0.0, 1 / variance - 1 / post.variance[at])
            post.variance[at] = variance
            if at >= SHAPE:
                _forbid_falling(post, at)


@compiled
def _forbid_falling(post: Posterior, at: int) -> None:
    """A higher bid never wins less, so a ramp that more than undoes the slope is pulled back."""
    least = -SHAPE_WIDTH
    if at >= STEP:
        least = -slope(post) * (post.knots[at - STEP + 1] - post.knots[at - STEP])
    if post.mean[at] < least - TOLERATED_FALL:
        absorb_one(post, at, least, 1 / post.covariance[at, at])
