"""One placement's update from start to end, and the loop over many."""

import math

import numpy as np

from bidshade.core.arrays import Floats, Ints, Records
from bidshade.learners.adaptive import blocks, drift, knots, priors
from bidshade.learners.adaptive.model import floor_unit, slope
from bidshade.learners.adaptive.observe import cap_ceiling, observe
from bidshade.learners.adaptive.posterior import (
    BUSY,
    DRIFT,
    FORMAT,
    THIN,
    Posterior,
    absorb_one,
    load,
    save,
)
from bidshade.learners.compiled import compiled

TENDING = 128  # outcomes between moves of a busy placement's knots
VALUE_MEMORY = 5000  # outcomes
FIRST_SPREAD, LEAST_SPREAD = 0.7, 0.1
LESSON_WEIGHT = 0.3  # for each e-fold growth in a placement's count
YOUTH = 0.6
LONG_RUN = 12


@compiled
def fit(
    work: Records,
    cells: Floats,
    old: Floats,
    spans: Ints,
    outcomes: Records,
    order: Ints,
    traits: Floats,
    clock: Floats,
    size: int,
    new: Floats,
    lesson: Floats,
) -> None:
    """Update states of `size` coefficients into the rows of `new`.

    Each row of `spans` gives a placement's range in `old`, then its range in `order`, which
    indexes `outcomes`. `clock` is the time, the period's length, kappa and the pool's discount.
    """
    post = work[0]
    spare = np.empty((3, BUSY))
    period = clock[0] // clock[1]
    for row in range(len(spans)):
        begin, end, first, last = spans[row, 0], spans[row, 1], spans[row, 2], spans[row, 3]
        if begin < end:
            load(post, cells, old[begin:end])
        else:
            for at in range(len(cells) - BUSY * (BUSY + 3)):
                cells[at] = 0.0
            _begin(post, outcomes, order[first:last], period)
            priors.start(post, traits)
        if size > post.size:
            blocks.grow(post)
        elif size < post.size:
            blocks.shrink(post)
        if first < last:
            before = post.count
            _learn(post, outcomes, order[first:last], traits, spare)
            growth = math.log((post.count + 1) / (before + 1))
            priors.teach(post, LESSON_WEIGHT * min(growth, 3.0), lesson)
            lesson[-1] += post.count - before
        if period > post.period:
            _roll(post, period - post.period, clock[2], clock[3])
            priors.swap_prior(post, traits, spare[0])
            cap_ceiling(post)
        save(post, cells, new[row])


@compiled
def _begin(post: Posterior, outcomes: Records, order: Ints, period: float) -> None:
    post.format, post.size, post.period = FORMAT, THIN, period
    post.spread, post.volatility = FIRST_SPREAD, drift.USUAL_VOLATILITY
    for at in order:
        post.origin += math.log(outcomes[at].value) / len(order)
        post.time = outcomes[at].time


@compiled
def _learn(post: Posterior, outcomes: Records, order: Ints, traits: Floats, spare: Floats) -> None:
    seen, wins = 0, 0
    for at in order:
        outcome = outcomes[at]
        if _is_fresh(outcomes, at):
            seen, wins = seen + 1, wins + outcome.won
            share = 1 / min(post.count + seen, VALUE_MEMORY)
            away = math.log(outcome.value) - post.origin - post.centre
            post.centre += share * away
            variance = post.spread**2 + min(share, 0.1) * ((1 - share) * away**2 - post.spread**2)
            post.spread = max(math.sqrt(variance), LEAST_SPREAD)
            post.usual_bid += share * (math.log(outcome.bid) - post.origin - post.usual_bid)
            post.silence += share * (outcome.silent - post.silence)
            post.lift += share * (math.log1p(outcome.floor / floor_unit(post)) - post.lift)
        else:
            post.late_wins += outcome.weight * outcome.won
        post.wins += outcome.weight * outcome.won
    post.late_wins = min(max(post.late_wins, 0.0), max(post.wins, 0.0))
    post.wins = max(post.wins, 0.0)
    priors.swap_prior(post, traits, spare[0])
    # Wins and losses that are sent in separate bursts are no shock, unless the burst repeats.
    streak = 0.0 if seen < LONG_RUN or 0 < wins < seen else 1.0 if wins else -1.0
    post.streak = 0.0 if streak == post.streak else streak
    for at in order:
        outcome = outcomes[at]
        fresh = _is_fresh(outcomes, at)
        drift.wander(post, outcome.time)
        luck = (math.log(outcome.value) * 97.3 + math.log(outcome.bid) * 61.7 + outcome.time) % 1
        observe(post, outcome, fresh, luck, spare)
        cap_ceiling(post)
        if fresh:
            post.count += 1
            post.traffic += 1
            if int(post.count) % 16 == 0 and post.count < 20000:
                if YOUTH:
                    _discount(post, 1 - YOUTH * 16 / (post.count + 200))
                if post.count < 2000:
                    priors.swap_prior(post, traits, spare[0])
            if post.size == BUSY:
                post.untended += 1
                if post.untended >= TENDING:
                    post.untended = 0.0
                    blocks.weigh_blocks(post)
                    knots.move_knots(post)
    post.streak = streak


@compiled
def _is_fresh(outcomes: Records, at: int) -> bool:
    """Whether this is an auction's first outcome: a replacement follows what it takes back."""
    replaces = at > 0 and outcomes[at - 1].weight < 0 and outcomes[at - 1].bid == outcomes[at].bid
    return bool(outcomes[at].weight > 0 and not replaces)


@compiled
def _roll(post: Posterior, periods: float, kappa: float, pool_discount: float) -> None:
    discount = max(kappa**periods, 1e-3)
    post.period += periods
    post.count *= discount
    post.wins *= discount
    post.late_wins *= discount
    post.traffic *= pool_discount**periods
    drift.calm(post, discount)
    _discount(post, discount)


@compiled
def _discount(post: Posterior, discount: float) -> None:
    """Raise the likelihood of all past outcomes to a power, leaving the prior whole."""
    for row in range(post.size):
        for column in range(post.size):
            post.covariance[row, column] /= discount
    priors.absorb_prior(post, 1 - discount)
    absorb_one(post, DRIFT, 0.0, (1 - discount) / (priors.DRIFT_DEVIATION * slope(post)) ** 2)
    blocks.absorb_block_priors(post, 1 - discount)
