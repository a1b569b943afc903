"""The prior that a posterior holds: taking it from the pool, and teaching the pool in return."""

import math

import numpy as np

from bidshade.core.arrays import Floats
from bidshade.models.adaptive.model import slope
from bidshade.models.adaptive.pool import (
    DEVIATION,
    LOG_SLOPE,
    MEAN,
    PRICE,
    TRAITS,
    VALUE_TIE,
    note_trait,
    usual_price,
)
from bidshade.models.adaptive.posterior import (
    DRIFT,
    FLOOR,
    HIGH,
    LEVEL,
    LOW,
    SLOPE,
    TIE,
    Posterior,
    absorb,
    project,
)
from bidshade.models.compiled import compiled

OUTER_DEVIATION = 0.2  # of the change in the tie to value at each outer bend
FLATTENING = 0.3  # the share of that tie that is expected to be lost there
MATURITY = 25  # outcomes: an estimate from fewer leans on its prior more than it seems to
DRIFT_DEVIATION = 1.0

# `Posterior.prior` holds each trait's mean, then each one's deviation, then the point at which
# the traits were made linear in the coefficients.
_CENTRE, _SLOPE, _LIFT = 2 * TRAITS, 2 * TRAITS + 1, 2 * TRAITS + 2


@compiled
def _trait(post: Posterior, trait: int) -> tuple[Floats, float, float]:
    """A gradient and a target, such that `gradient . mean` is the target at the trait's prior mean.

    Last is how far that product moves for a unit of the trait.
    """
    gradient = np.zeros(post.size)
    mean, centre, steepness = post.prior[trait], post.prior[_CENTRE], post.prior[_SLOPE]
    if trait == PRICE:
        gradient[LEVEL] = 1.0
        gradient[SLOPE] = centre + mean
        gradient[TIE] = -centre
        gradient[FLOOR] = -post.prior[_LIFT]
        return gradient, 0.0, -steepness
    if trait == LOG_SLOPE:
        gradient[SLOPE] = 1.0
        return gradient, steepness * (1 + mean - math.log(steepness)), steepness
    gradient[TIE if trait == VALUE_TIE else FLOOR] = 1.0
    gradient[SLOPE] = -mean
    return gradient, 0.0, steepness


@compiled
def absorb_prior(post: Posterior, share: float) -> None:
    """Multiply the posterior by its prior to the power `share`."""
    for trait in range(TRAITS):
        gradient, target, unit = _trait(post, trait)
        absorb(post, gradient, target, share / (unit * post.prior[TRAITS + trait]) ** 2)
    for bend in (HIGH, LOW):
        gradient = np.zeros(post.size)
        gradient[bend], gradient[TIE] = 1.0, FLATTENING
        absorb(post, gradient, 0.0, share / (post.prior[_SLOPE] * OUTER_DEVIATION) ** 2)


@compiled
def choose_prior(post: Posterior, traits: Floats, steepness: float) -> None:
    """Set `prior` from the population's `traits`, made linear around this slope."""
    for trait in range(TRAITS):
        post.prior[trait] = traits[trait, MEAN]
        post.prior[TRAITS + trait] = traits[trait, DEVIATION]
    post.prior[PRICE] = usual_price(traits, post.origin + post.centre, post.count + 1)
    post.prior[_CENTRE], post.prior[_SLOPE], post.prior[_LIFT] = post.centre, steepness, post.lift


@compiled
def start(post: Posterior, traits: Floats) -> None:
    """Make a posterior that holds only the prior."""
    steepness = math.exp(traits[LOG_SLOPE, MEAN])
    for row in range(post.size):
        post.mean[row] = 0.0
        for column in range(post.size):
            post.covariance[row, column] = 0.0
        post.covariance[row, row] = 0.0 if row == DRIFT else 1e4 * steepness**2
    choose_prior(post, traits, steepness)
    absorb_prior(post, 1.0)


@compiled
def swap_prior(post: Posterior, traits: Floats) -> None:
    """Replace the prior inside the posterior by what the pool says now."""
    other = post.prior.copy()
    choose_prior(post, traits, slope(post))
    for share in (1.0, -1.0):  # the new one goes in first, so the covariance stays finite
        absorb_prior(post, share)
        for at in range(len(post.prior)):
            other[at], post.prior[at] = post.prior[at], other[at]


@compiled
def teach(post: Posterior, weight: float, pooled: Floats) -> None:
    """Add what this placement's outcomes say of each trait, with its prior divided out."""
    centre = post.origin + post.centre
    gain = np.empty(post.size)
    maturity = post.count / (post.count + MATURITY)
    for trait in range(TRAITS):
        gradient, target, unit = _trait(post, trait)
        deviation = post.prior[TRAITS + trait]
        reliability = 1 - project(post, gradient, gain) / (unit * deviation) ** 2
        if reliability < 1e-3:
            continue
        shift = post.mean[DRIFT] if trait == PRICE else 0.0
        for at in range(post.size):
            shift += gradient[at] * post.mean[at]
        limit = 4 * deviation / math.sqrt(reliability)  # one odd placement must not rule the rest
        estimate = post.prior[trait] + min(
            max((shift - target) / unit / reliability, -limit), limit
        )
        noise = deviation**2 * (1 - reliability) / reliability
        note_trait(
            pooled,
            trait,
            centre,
            estimate,
            noise,
            reliability * maturity ** (2 if trait == LOG_SLOPE else 1),
            weight,
        )
