"""What an exchange's placements say about a new one, and how a posterior holds that prior.

Each trait of a placement is Gaussian across the exchange. The pool holds weighted sums of the
placements' own estimates, from which a random-effects analysis gives each mean and variance.
"""

import math

import numpy as np

from bidshade.core.arrays import Floats
from bidshade.learners.adaptive.model import slope
from bidshade.learners.adaptive.posterior import (
    CEILING,
    DRIFT,
    FLOOR,
    HIGH,
    LEVEL,
    LOW,
    SLOPE,
    THIN,
    TIE,
    Posterior,
    absorb,
    clear_gradient,
    project,
)
from bidshade.learners.compiled import compiled

# The traits: log(median price / typical value), the price's elasticities to value and to floor,
# log slope and log ceiling.
PRICE, VALUE_TIE, FLOOR_TIE, LOG_SLOPE, LOG_CEILING = range(5)
TRAITS = 5
FIRST_MEANS = np.array([-0.6, 0.3, 0.0, math.log(1.8), 0.0])
FIRST_DEVIATIONS = np.array([1.2, 0.4, 0.3, 0.5, 0.3])
LEAST_DEVIATIONS = np.array([0.15, 0.08, 0.08, 0.2, 0.1])
FIRST_WEIGHT = 2.0  # in well-known placements
FIRST_TREND, TREND_DEVIATION = -0.2, 0.4  # of PRICE, in the placement's mean log value
OUTER_DEVIATION = 0.25  # of the change in the tie to value at each outer bend
FLATTENING = 0.3  # the share of that tie that is expected to be lost there
STATED = 0.3
SILENT = 1.0
RAMP = 300
MATURITY = 100  # outcomes: fewer overstate the slope, as any short adaptive experiment does
DRIFT_DEVIATION = 1.0

# The pool: for each trait, the sums of (1, c, y, c c, c y, y y, noise), where c is the mean log
# value and y the estimate, weighted by reliability and then by its square. Then all outcomes.
_SUMS = 7
POOL_SIZE = TRAITS * 2 * _SUMS + 1

# `Posterior.prior` holds each trait's mean, then each one's deviation, then the point at which
# the traits were made linear in the coefficients.
_CENTRE, _SLOPE, _LIFT = 2 * TRAITS, 2 * TRAITS + 1, 2 * TRAITS + 2


def population(pool: Floats) -> Floats:
    """For each trait: its mean at a reference log value, its trend, that value, its deviation."""
    sums = pool[:-1].reshape(TRAITS, 2, _SUMS)
    n, c, y, cc, cy = sums[:, 0, :5].T
    reference = c / np.maximum(n, 1e-9)
    mean = (y + FIRST_WEIGHT / 2 * FIRST_MEANS) / (n + FIRST_WEIGHT / 2)
    firmness = (FIRST_DEVIATIONS[PRICE] / TREND_DEVIATION) ** 2 / 2
    trend = (cy - reference * y + firmness * FIRST_TREND) / (cc - reference * c + firmness)
    trend = np.clip(trend, -1, 0) * (np.arange(TRAITS) == PRICE) * np.minimum(n, 1)
    start = mean - trend * reference
    n, c, y, cc, cy, yy, noise = sums[:, 1].T
    scatter = yy - 2 * (start * y + trend * cy) + start * (start * n + 2 * trend * c)
    scatter += trend**2 * cc - noise
    variance = (np.maximum(scatter, 0) + FIRST_WEIGHT * FIRST_DEVIATIONS**2) / (n + FIRST_WEIGHT)
    deviation = np.clip(np.sqrt(variance), LEAST_DEVIATIONS, 2 * FIRST_DEVIATIONS)
    return np.stack([mean, trend, reference, deviation], axis=1)


@compiled
def _trait(post: Posterior, trait: int) -> tuple[float, float]:
    """Set `gradient` so that the trait is at its prior mean where `gradient . mean` is the target.

    Returns that target, and how far the product moves for a unit of the trait.
    """
    clear_gradient(post)
    mean, centre, steepness = post.prior[trait], post.prior[_CENTRE], post.prior[_SLOPE]
    if trait == PRICE:
        post.gradient[LEVEL] = 1.0
        post.gradient[SLOPE] = centre + mean
        post.gradient[TIE] = -centre
        post.gradient[FLOOR] = -post.prior[_LIFT]
        return 0.0, -steepness
    if trait == LOG_SLOPE:
        post.gradient[SLOPE] = 1.0
        return steepness * (1 + mean - math.log(steepness)), steepness
    if trait == LOG_CEILING:
        post.gradient[CEILING] = 1.0
        return mean, 1.0
    post.gradient[TIE if trait == VALUE_TIE else FLOOR] = 1.0
    post.gradient[SLOPE] = -mean
    return 0.0, steepness


@compiled
def absorb_prior(post: Posterior, share: float) -> None:
    """Multiply the posterior by its prior to the power `share`."""
    for trait in range(TRAITS):
        target, unit = _trait(post, trait)
        absorb(post, target, share / (unit * post.prior[TRAITS + trait]) ** 2)
    for bend in (HIGH, LOW):
        clear_gradient(post)
        post.gradient[bend], post.gradient[TIE] = 1.0, FLATTENING
        absorb(post, 0.0, share / (post.prior[_SLOPE] * OUTER_DEVIATION) ** 2)


@compiled
def choose_prior(post: Posterior, traits: Floats, steepness: float) -> None:
    """Set `prior` from the population's `traits`, made linear around this slope."""
    for trait in range(TRAITS):
        away = post.origin + post.centre - traits[trait, 2]
        post.prior[trait] = traits[trait, 0] + traits[trait, 1] * min(max(away, -4.0), 4.0)
        post.prior[TRAITS + trait] = traits[trait, 3]
    post.prior[TRAITS + LOG_CEILING] *= (
        (STATED + SILENT * post.silence) * (post.count + 10) / (post.count + RAMP)
    )
    post.prior[_CENTRE], post.prior[_SLOPE], post.prior[_LIFT] = post.centre, steepness, post.lift


@compiled
def start(post: Posterior, traits: Floats) -> None:
    """Make a posterior that holds only the prior."""
    steepness = math.exp(traits[LOG_SLOPE, 0])
    for row in range(post.size):
        post.mean[row] = 0.0
        for column in range(post.size):
            post.covariance[row, column] = 0.0
        post.covariance[row, row] = 0.0 if row == DRIFT else 1e4 * steepness**2
    choose_prior(post, traits, steepness)
    absorb_prior(post, 1.0)


@compiled
def swap_prior(post: Posterior, traits: Floats, spare: Floats) -> None:
    """Replace the prior inside the posterior by what the pool says now."""
    for at in range(len(post.prior)):
        spare[at] = post.prior[at]
    choose_prior(post, traits, slope(post))
    for share in (1.0, -1.0):  # the new one goes in first, so the covariance stays finite
        absorb_prior(post, share)
        for at in range(len(post.prior)):
            spare[at], post.prior[at] = post.prior[at], spare[at]


@compiled
def teach(post: Posterior, weight: float, lesson: Floats) -> None:
    """Add what this placement's outcomes say of each trait, with its prior divided out."""
    centre = post.origin + post.centre
    for trait in range(TRAITS):
        target, unit = _trait(post, trait)
        deviation = post.prior[TRAITS + trait]
        reliability = 1 - project(post) / (unit * deviation) ** 2
        if reliability < 1e-3 or (trait == LOG_CEILING and post.size == THIN):
            continue
        shift = post.mean[DRIFT] if trait == PRICE else 0.0
        for at in range(post.size):
            shift += post.gradient[at] * post.mean[at]
        limit = 4 * deviation / math.sqrt(reliability)  # one odd placement must not rule the rest
        estimate = post.prior[trait] + min(
            max((shift - target) / unit / reliability, -limit), limit
        )
        trust = weight * (1.0 if trait < LOG_SLOPE else (post.count / (post.count + MATURITY)) ** 2)
        noise = deviation**2 * (1 - reliability) / reliability
        terms = (1.0, centre, estimate, centre**2, centre * estimate, estimate**2, noise)
        for term in range(_SUMS):
            at = trait * 2 * _SUMS + term
            lesson[at] += trust * reliability * terms[term]
            lesson[at + _SUMS] += trust * reliability**2 * terms[term]
