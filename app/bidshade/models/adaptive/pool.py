"""What an exchange's placements teach together: a prior for each of them.

Each trait of a placement is Gaussian across the exchange. The pool holds weighted sums of the
placements' own estimates, from which a random-effects analysis gives each mean and variance.
"""

import math

import numpy as np

from bidshade.core.arrays import Floats
from bidshade.core.learner import USUAL_SLOPE
from bidshade.models.compiled import compiled

# The traits: log(median price / typical value), the price's elasticities to value and to floor,
# and the log slope.
PRICE, VALUE_TIE, FLOOR_TIE, LOG_SLOPE = range(4)
TRAITS = 4
FIRST_MEANS = np.array([-0.6, 0.3, 0.0, math.log(USUAL_SLOPE)])
FIRST_DEVIATIONS = np.array([0.7, 0.25, 0.3, 0.4])
LEAST_DEVIATIONS = np.array([0.15, 0.08, 0.08, 0.2])
FIRST_WEIGHT = 1.5  # in well-known placements
FIRST_TREND, TREND_DEVIATION = -0.2, 0.4  # of PRICE, in the placement's mean log value

# For each trait the pool sums (1, c, y, c c, c y, y y, noise), where c is the mean log value and y
# the estimate, weighted by reliability and then by its square. Two sums over outcomes
# follow: the variance of log value in their placement, and 1.
SUMS = 7
VALUE_VARIANCE = TRAITS * 2 * SUMS
TRAFFIC = VALUE_VARIANCE + 1
POOL_SIZE = TRAFFIC + 1
FIRST_SPREAD = 0.7  # of log value within a placement
MEAN, TREND, REFERENCE, DEVIATION, NOISE = range(5)  # the columns of `population`


def population(pool: Floats) -> Floats:
    """Equation 8, for each trait: its mean at a reference log value, its trend and its deviation.

    Last is how much log values vary within placements, over how much they do between them.
    """
    sums = pool[:VALUE_VARIANCE].reshape(TRAITS, 2, SUMS)
    n, c, y, cc, cy = sums[:, 0, :5].T
    reference = c / np.maximum(n, 1e-300)
    mean = (y + FIRST_WEIGHT / 2 * FIRST_MEANS) / (n + FIRST_WEIGHT / 2)
    firmness = (FIRST_DEVIATIONS[PRICE] / TREND_DEVIATION) ** 2
    trend = (cy - reference * y + firmness * FIRST_TREND) / (cc - reference * c + firmness)
    trend = np.clip(trend, -1, 0) * (np.arange(TRAITS) == PRICE) * np.minimum(n, 1)
    between = (cc - reference * c + FIRST_WEIGHT * FIRST_SPREAD**2) / (n + FIRST_WEIGHT)
    within = (pool[VALUE_VARIANCE] + FIRST_SPREAD**2) / (pool[TRAFFIC] + 1)
    start = mean - trend * reference
    n, c, y, cc, cy, yy, noise = sums[:, 1].T
    scatter = yy - 2 * (start * y + trend * cy) + start * (start * n + 2 * trend * c)
    scatter += trend**2 * cc - noise
    variance = (np.maximum(scatter, 0) + FIRST_WEIGHT * FIRST_DEVIATIONS**2) / (n + FIRST_WEIGHT)
    deviation = np.clip(np.sqrt(variance), LEAST_DEVIATIONS, 4 * FIRST_DEVIATIONS)
    return np.stack([mean, trend, reference, deviation, within / between], axis=1)


@compiled
def usual_price(traits: Floats, log_value: float, count: float) -> float:
    """The prior mean of PRICE, for a placement whose `count` log values have this mean.

    A mean of few values is partly luck, and that part moves the price only by the tie to value.
    """
    away = min(max(log_value - traits[PRICE, REFERENCE], -4.0), 4.0)
    lasting = count / (count + traits[PRICE, NOISE])
    trend = lasting * traits[PRICE, TREND] + (1 - lasting) * (traits[VALUE_TIE, MEAN] - 1)
    return float(traits[PRICE, MEAN] + trend * away)


@compiled
def note_trait(
    pooled: Floats,
    trait: int,
    centre: float,
    estimate: float,
    noise: float,
    reliability: float,
    weight: float,
) -> None:
    terms = (1.0, centre, estimate, centre**2, centre * estimate, estimate**2, noise)
    for term in range(SUMS):
        pooled[trait * 2 * SUMS + term] += weight * reliability * terms[term]
        pooled[(trait * 2 + 1) * SUMS + term] += weight * reliability**2 * terms[term]
