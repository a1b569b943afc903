"""Learning from one outcome. Everything observed is the answer to "would this bid have won?"."""

import math
from typing import Any

import numpy as np

from bidshade.core.arrays import Floats
from bidshade.models.adaptive import drift, knots
from bidshade.models.adaptive.model import (
    SAME_PRICE,
    floor_lift,
    index,
    level,
    normal_cdf,
    normal_pdf,
    slope,
)
from bidshade.models.adaptive.posterior import (
    BUSY,
    LEVEL,
    SLOPE,
    Posterior,
    correct,
    project,
)
from bidshade.models.adaptive.sequence import FRESH, LATE_PRICE, LATE_WIN, TAKEN_BACK
from bidshade.models.compiled import compiled

Outcome = Any  # one OUTCOME record

FLUKE = 1e-3  # the chance of an outcome that no bid explains
ENOUGH_PROMPT = 0.5  # of wins
HALF_DOUBTED = 0.1**2  # a variance of shifts' errors
QUESTIONS = 3  # put to each reported price


@compiled
def observe(post: Posterior, outcome: Outcome, kind: int, prompt: float) -> tuple[float, float]:
    """Returns equation 9: the log price that the outcome points to, and the precision of that.

    `prompt` is the share of wins that are known when their bids are first learned from.
    """
    bid = math.log(outcome.bid) - post.origin
    value = math.log(outcome.value) - post.origin
    lift = floor_lift(post, outcome.floor)
    steepness = slope(post)
    median = post.origin + outcome.shift + level(post, value, 0.0)
    gradient, gain = np.empty(post.size), np.empty(post.size)
    probit = index(post, bid, value, lift, outcome.shift, gradient)
    # Shifts are measured in slopes, so while they are in doubt they must not teach the slope too.
    # That matters where wins are rare: there bids follow the value, and little else shows a slope.
    doubted = post.shift_doubt / (post.shift_doubt + HALF_DOUBTED)
    rare = max(1 - 2 * normal_cdf(probit), 0.0)
    gradient[SLOPE] += gradient[LEVEL] * rare * doubted * (outcome.shift - post.shift)
    variance = project(post, gradient, gain)
    widening = math.sqrt(1 + max(variance, 0.0) + post.shift_doubt * steepness**2)
    priced = outcome.price >= 0 and kind != TAKEN_BACK
    before = post.mean[: post.size].copy() if priced else gradient
    score = information = 0.0  # about the level
    if kind != LATE_PRICE:
        score, information = _learn_result(
            post, outcome.won, kind, probit, widening, prompt, gain, gradient[LEVEL]
        )
    if priced:
        more = _question_price(post, outcome, value, lift, widening, before)
        score, information = score + more[0], information + more[1]
    if post.size == BUSY and kind == FRESH:
        knots.note_bid(post, bid)
    if post.size == BUSY and outcome.price > outcome.floor * (1 + 1e-6) and kind != TAKEN_BACK:
        knots.note_price(post, outcome.price)
    if kind != FRESH or information < 1e-12:
        return 0.0, 0.0
    return median - score / information / steepness, information * steepness**2


@compiled
def _learn_result(
    post: Posterior,
    won: bool,
    kind: int,
    probit: float,
    widening: float,
    prompt: float,
    gain: Floats,
    stretch: float,
) -> tuple[float, float]:
    """Equations 3 and 4. `stretch` is the index's slope in the level.

    Only a share of wins is known when a bid is first learned from, which is one more ceiling.
    Late wins measure that share, and teach the curve only as far as the share is too small.
    """
    counted = max(prompt, ENOUGH_PROMPT)
    top = post.ceiling * counted
    rate = FLUKE + (top - 2 * FLUKE) * normal_cdf(probit / widening)
    response = top * normal_pdf(probit / widening) / widening
    for at in range(post.size):
        gain[at] *= response
    noise = rate * (1 - rate)
    if kind == FRESH:
        correct(post, gain, (won - rate) / noise, 1 / noise)
        if prompt == counted and not post.streak:
            miss = probit * (-1 if won else 1)
            drift.watch(post, won - rate, noise, response * stretch, miss)
    elif kind == LATE_WIN:
        weight = (counted - prompt) / (1 - prompt + 1e-9)
        correct(post, gain, weight / noise, weight / noise)
    else:  # the covariance stays, so that many reversals at once can't make it blow up
        correct(post, gain, (rate - won) / noise, 0.0)
    by_level = response * stretch
    return by_level * (won - rate) / noise, by_level**2 / noise


@compiled
def _exchange_means(post: Posterior, other: Floats) -> None:
    for at in range(post.size):
        post.mean[at], other[at] = other[at], post.mean[at]


@compiled
def _question_price(
    post: Posterior,
    outcome: Outcome,
    value: float,
    lift: float,
    widening: float,
    before: Floats,
) -> tuple[float, float]:
    """Equation 5: close in on a reported price by halving, on its own side of the bid.

    Each answer is judged given the ones before it, so prices that come only with wins, or only
    with losses, bias nothing.
    """
    size = post.size
    price = math.log(outcome.price) - post.origin if outcome.price else -math.inf
    floor = math.log(outcome.floor) - post.origin + SAME_PRICE if outcome.floor else -math.inf
    asked = math.log(outcome.bid) - post.origin
    luck = (value * 97.3 + asked * 61.7 + outcome.time * 0.618) % 1  # varies the questions
    score = information = 0.0
    low, high, low_rate, high_rate = -math.inf, math.inf, 0.0, 1.0
    gradient, gain = np.empty(size), np.empty(size)
    lower, upper = np.zeros(size), np.zeros(size)  # the gradients of `low_rate` and `high_rate`
    for question in range(QUESTIONS + 1):
        _exchange_means(post, before)  # every question is put to the posterior before this outcome
        probit = index(post, asked, value, lift, outcome.shift, gradient) / widening
        _exchange_means(post, before)
        rate, response = normal_cdf(probit), normal_pdf(probit) / widening
        below = outcome.won if question == 0 else price <= asked + SAME_PRICE
        mass = max(high_rate - low_rate, 0.01)
        share = (rate - low_rate) / mass
        for at in range(size):
            own = response * gradient[at]
            ends = (1 - share) * lower[at] + share * upper[at]
            gradient[at] = (own - ends) / mass
            lower[at], upper[at] = (lower[at], own) if below else (own, upper[at])
        if question and high_rate - low_rate > 0.01:
            error = below - share
            for at in range(size):
                error -= gradient[at] * (post.mean[at] - before[at])
            noise = max(share * (1 - share), 0.05) + project(post, gradient, gain)
            correct(post, gain, error / noise, 1 / noise)
            score += gradient[LEVEL] * (below - share) / noise
            information += gradient[LEVEL] ** 2 / noise
        if below:
            high, high_rate = asked, rate
        else:
            low, low_rate = asked, rate
        if high <= floor:
            break
        luck = (luck * 7.3) % 1
        if high - low < math.inf:
            asked = low + (0.3 + 0.4 * luck) * (high - low)
        else:  # about halfway through the tail that is left
            outward = -probit if below else probit
            reach = max(-outward, 0.0) + 0.7 / (1 + 0.6 * abs(outward))
            asked += (-1 if below else 1) * (0.6 + 0.8 * luck) * reach * widening / slope(post)
        asked = max(asked, floor)
    return score, information
