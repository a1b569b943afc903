"""Learning from one outcome. Everything observed is the answer to "would this bid have won?"."""

import math
from typing import Any

from bidshade.core.arrays import Floats
from bidshade.learners.adaptive import drift, knots
from bidshade.learners.adaptive.model import (
    SAME_PRICE,
    ceiling,
    floor_unit,
    index,
    normal_cdf,
    normal_pdf,
    slope,
)
from bidshade.learners.adaptive.posterior import (
    BUSY,
    CEILING,
    LEVEL,
    Posterior,
    clear_gradient,
    correct,
    project,
)
from bidshade.learners.compiled import compiled

Outcome = Any  # one OUTCOME record

FLUKE = 1e-3  # the chance of an outcome that no bid explains
MOST_PULL = 2.2  # of one outcome on the index, so that heavy tails do no harm
ENOUGH_PROMPT = 0.6
QUESTIONS = 3  # put to each reported price
LOWER, UPPER, BEFORE = range(3)  # rows of `spare`


@compiled
def observe(post: Posterior, outcome: Outcome, fresh: bool, luck: float, spare: Floats) -> None:
    """Update the posterior. An outcome that is not `fresh` takes back or replaces an old one.

    Such a pair moves only the mean: the first report has already narrowed the covariance by what
    the auction was expected to tell.
    """
    bid = math.log(outcome.bid) - post.origin
    value = math.log(outcome.value) - post.origin
    lift = math.log1p(outcome.floor / floor_unit(post))
    probit = index(post, bid, value, lift)
    variance = project(post)
    widening = math.sqrt(1 + max(variance, 0.0))
    probit /= widening
    prompt = 1 - post.late_wins / (post.wins + 1)
    lateness = max(ENOUGH_PROMPT - prompt, 0.0) / (1 - prompt + 1e-9)
    top = ceiling(post) * max(prompt, ENOUGH_PROMPT)
    rate = FLUKE + (top - 2 * FLUKE) * normal_cdf(probit)
    response = top * normal_pdf(probit) / widening
    to_level = response * post.gradient[LEVEL]
    explained = response**2 * variance + 2 * response * rate * post.gain[CEILING]
    explained += rate**2 * post.covariance[CEILING, CEILING]
    for at in range(post.size):
        spare[BEFORE, at] = post.mean[at]
        post.gain[at] = response * post.gain[at] + rate * post.covariance[CEILING, at]
    weight = outcome.weight * (1.0 if fresh else lateness)
    noise = max(rate * (1 - rate), 1.5 * explained, response / MOST_PULL)
    correct(post, weight * (outcome.won - rate) / noise, max(weight, 0.0) / noise)
    if outcome.price >= 0:
        _question_price(post, outcome, value, lift, widening, fresh, luck, spare)
    if fresh and post.streak == 0:
        prompt /= max(prompt, ENOUGH_PROMPT)
        rate *= prompt
        drift.watch(post, outcome.won - rate, rate * (1 - rate), prompt * to_level)
    if fresh and post.size == BUSY:
        knots.note_bid(post, bid)
    if post.size == BUSY and outcome.weight > 0 and outcome.price > outcome.floor * (1 + 1e-6):
        knots.note_price(post, outcome.price)


@compiled
def cap_ceiling(post: Posterior) -> None:
    """Move the mean to the likeliest point at which the ceiling is at most 1."""
    if post.mean[CEILING] > 0:
        clear_gradient(post)
        post.gradient[CEILING] = 1.0
        correct(post, -post.mean[CEILING] / project(post), 0.0)


@compiled
def _question_price(
    post: Posterior,
    outcome: Outcome,
    value: float,
    lift: float,
    widening: float,
    fresh: bool,
    luck: float,
    spare: Floats,
) -> None:
    """Close in on a reported price by halving, on the side of the bid where it is known to be.

    Each answer is judged given the ones before it, so prices that come only with wins, or only
    with losses, bias nothing.
    """
    size = post.size
    price = math.log(outcome.price) - post.origin if outcome.price else -math.inf
    floor = math.log(outcome.floor) - post.origin + SAME_PRICE if outcome.floor else -math.inf
    asked = math.log(outcome.bid) - post.origin
    low, high, low_rate, high_rate = -math.inf, math.inf, 0.0, 1.0
    for at in range(size):
        spare[LOWER, at] = spare[UPPER, at] = 0.0
    for question in range(QUESTIONS + 1):
        for at in range(size):  # every question is put to the posterior before this outcome
            post.mean[at], spare[BEFORE, at] = spare[BEFORE, at], post.mean[at]
        probit = index(post, asked, value, lift) / widening
        for at in range(size):
            post.mean[at], spare[BEFORE, at] = spare[BEFORE, at], post.mean[at]
        rate, response = normal_cdf(probit), normal_pdf(probit) / widening
        below = outcome.won if question == 0 else price <= asked + SAME_PRICE
        mass = max(high_rate - low_rate, 0.01)
        share = (rate - low_rate) / mass
        error = below - share
        for at in range(size):
            own = response * post.gradient[at]
            ends = (1 - share) * spare[LOWER, at] + share * spare[UPPER, at]
            post.gradient[at] = (own - ends) / mass
            error -= post.gradient[at] * (post.mean[at] - spare[BEFORE, at])
            spare[UPPER if below else LOWER, at] = own
        if question and high_rate - low_rate > 0.01:
            noise = max(share * (1 - share), 0.05) + project(post)
            correct(post, outcome.weight * error / noise, (outcome.weight > 0) / noise)
        if below:
            high, high_rate = asked, rate
        else:
            low, low_rate = asked, rate
        if high <= floor:
            return
        luck = (luck * 7.3) % 1
        if high - low < math.inf:
            asked = low + (0.3 + 0.4 * luck) * (high - low)
        else:  # about halfway through the tail that is left
            outward = -probit if below else probit
            reach = max(-outward, 0.0) + 0.7 / (1 + 0.6 * abs(outward))
            asked += (-1 if below else 1) * (0.6 + 0.8 * luck) * reach * widening / slope(post)
        if size == BUSY:
            asked = knots.nearest_between(post, asked, low, high)
        asked = max(asked, floor)
