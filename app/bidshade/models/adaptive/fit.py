"""One placement's update from start to end, and the loop over many."""

import math

from bidshade.core.arrays import Floats, Ints, Records
from bidshade.core.learner import Feedback
from bidshade.models.adaptive import blocks, drift, knots, priors
from bidshade.models.adaptive.model import LEAST_SLOPE, floor_lift, slope
from bidshade.models.adaptive.observe import Outcome, observe
from bidshade.models.adaptive.pool import FIRST_SPREAD, TRAFFIC, VALUE_VARIANCE
from bidshade.models.adaptive.posterior import (
    BUSY,
    DRIFT,
    FORMAT,
    SLOPE,
    THIN,
    Posterior,
    absorb_one,
    is_sound,
    load,
    save,
)
from bidshade.models.adaptive.sequence import FRESH, LATE_WIN, NOTHING_NEW
from bidshade.models.compiled import compiled

TENDING = 128  # outcomes between moves of a busy placement's knots
TRAFFIC_MEMORY, SHIFT_MEMORY = 5000, 50  # outcomes
LEAST_SPREAD = 0.1
POOL_WEIGHT = 0.3  # for each e-fold growth in a placement's count
FADING = 0.5  # an outcome's weight falls as the count to this power,
LONGEST_MEMORY = 50_000  # and exponentially once the count is this high
WINS_FADING = 2.0  # that power for the counts of prompt and late wins
EXCHANGE_WINS = 8  # the weight of the exchange's share of late wins in a placement's
FLAT_DISCOUNT = 0.8  # so that a curve that bad feedback has flattened can recover
MISLED_DISCOUNT = 0.05  # of all that was learned, once the prices in it have failed
LONG_RUN = 12  # wins, or losses, that make a batch one-sided
CEILING_FORGETTING = 6.0  # for a squared change in its logarithm


@compiled
def fit(
    work: Records,
    cells: Floats,
    old: Floats,
    outcomes: Records,
    kinds: Ints,
    order: Ints,
    traits: Floats,
    feedback: Feedback,
    clock: Floats,
    spans: Ints,
    size: int,
    new: Floats,
    pooled: Floats,
    readings: Floats,
) -> None:
    """Update states of `size` coefficients into the rows of `new`, and of `pooled`.

    Each row of `spans` gives a placement's range in `old`, then its range in `order`, which
    indexes `outcomes`. `clock` is the time, the period's length, kappa and the pool's discount.
    """
    post = work[0]
    period = clock[0] // clock[1]
    for row in range(len(spans)):
        begin, end, first, last = spans[row, 0], spans[row, 1], spans[row, 2], spans[row, 3]
        if begin < end:
            load(post, cells, old[begin:end])
        if begin == end or (first < last and not is_sound(post)):
            for at in range(len(cells) - BUSY * (BUSY + 1)):
                cells[at] = 0.0
            _begin(post, outcomes, order[first:last], period)
            priors.start(post, traits)
        if first < last or period > post.period:
            _set_ceiling(post, feedback.ceiling)
        if first < last and post.count and post.time <= feedback.misled_until:
            discount(post, MISLED_DISCOUNT)
        if size > post.size:
            blocks.grow(post)
        elif size < post.size:
            blocks.shrink(post)
        if first < last:
            before, post.shift_doubt = post.count, feedback.shift_doubt
            _learn(post, outcomes, kinds, order[first:last], traits, feedback.in_time, readings)
            growth = math.log((post.count + 1) / (before + 1))
            priors.teach(post, POOL_WEIGHT * min(growth, 3.0), pooled[row])
            pooled[row, TRAFFIC] = post.count - before
            pooled[row, VALUE_VARIANCE] = (post.count - before) * post.spread**2
        if period > post.period:
            _roll(post, period - post.period, clock[2], clock[3])
            priors.swap_prior(post, traits)
        save(post, cells, new[row])


@compiled
def _begin(post: Posterior, outcomes: Records, order: Ints, period: float) -> None:
    post.format, post.size, post.period = FORMAT, THIN, period
    post.spread, post.volatility = FIRST_SPREAD, drift.USUAL_VOLATILITY
    for at in order:
        post.origin += math.log(outcomes[at].value) / len(order)
        post.time = outcomes[at].time


@compiled
def _learn(
    post: Posterior,
    outcomes: Records,
    kinds: Ints,
    order: Ints,
    traits: Floats,
    in_time: float,
    readings: Floats,
) -> None:
    seen, wins = 0, 0
    for at in order:
        if kinds[at] == FRESH:
            seen, wins = seen + 1, wins + outcomes[at].won
            _describe(post, outcomes[at], 1 / min(post.count + seen, TRAFFIC_MEMORY))
        post.late_wins += kinds[at] == LATE_WIN
        post.wins += kinds[at] == LATE_WIN
    post.wins += wins
    # Late wins lag, so their share is right only among recent wins.
    kept = math.exp(-WINS_FADING * seen / min(post.count + seen + 200, TRAFFIC_MEMORY))
    late = post.late_wins + EXCHANGE_WINS * (1 - in_time)
    prompt = 1 - late / (post.wins + EXCHANGE_WINS)
    priors.swap_prior(post, traits)
    # Wins and losses that are sent in separate bursts are no shock, unless the burst repeats.
    streak = 0.0 if seen < LONG_RUN or 0 < wins < seen else 1.0 if wins else -1.0
    post.streak = 0.0 if streak == post.streak else streak
    for at in order:
        if kinds[at] != NOTHING_NEW:
            drift.wander(post, outcomes[at].time)
            readings[at, 0], readings[at, 1] = observe(post, outcomes[at], kinds[at], prompt)
        if kinds[at] == FRESH:
            _count(post, traits)
    post.streak, post.wins, post.late_wins = streak, post.wins * kept, post.late_wins * kept


@compiled
def _set_ceiling(post: Posterior, ceiling: float) -> None:
    """What was learned under a very different ceiling is largely forgotten."""
    if post.ceiling and post.ceiling != ceiling:
        change = math.log(ceiling / post.ceiling)
        discount(post, max(math.exp(-CEILING_FORGETTING * change**2), 0.01))
    post.ceiling = ceiling


@compiled
def _describe(post: Posterior, outcome: Outcome, share: float) -> None:
    """Move the running means of the placement's traffic this share of the way to an outcome."""
    away = math.log(outcome.value) - post.origin - post.centre
    post.centre += share * away
    variance = post.spread**2 + min(share, 0.1) * ((1 - share) * away**2 - post.spread**2)
    post.spread = max(math.sqrt(variance), LEAST_SPREAD)
    moved = outcome.shift - post.shift
    post.shift += max(share, 1 / SHIFT_MEMORY) * moved
    post.shift_variance += share * ((1 - share) * moved**2 - post.shift_variance)
    post.shift_covariance += share * ((1 - share) * moved * away - post.shift_covariance)
    away = floor_lift(post, outcome.floor) - post.lift
    post.lift += share * away
    post.lift_variance += share * ((1 - share) * away**2 - post.lift_variance)


@compiled
def _count(post: Posterior, traits: Floats) -> None:
    """Count an outcome, and do the upkeep that is then due."""
    post.count += 1
    post.traffic += 1
    # Early outcomes were absorbed around a poor estimate, and old ones add little to many.
    every = 32 if post.count < 2000 else 256
    if int(post.count) % every == 0:
        fading = FADING * every / min(post.count + 200, LONGEST_MEMORY)
        doubtful = post.mean[SLOPE] < LEAST_SLOPE  # bids seem not to matter
        discount(post, FLAT_DISCOUNT if doubtful else 1 - fading)
        priors.swap_prior(post, traits)
    if post.size == BUSY and int(post.count) % TENDING == 0:
        blocks.weigh_blocks(post)
        knots.move_knots(post)


@compiled
def _roll(post: Posterior, periods: float, kappa: float, pool_discount: float) -> None:
    kept = max(kappa**periods, 1e-3)
    post.period += periods
    post.count *= kept
    post.wins *= kept
    post.late_wins *= kept
    post.traffic *= pool_discount**periods
    discount(post, kept)


@compiled
def discount(post: Posterior, kept: float) -> None:
    """Equation 6: raise the likelihood of all past outcomes to a power, leaving the prior whole."""
    for row in range(post.size):
        for column in range(post.size):
            post.covariance[row, column] /= kept
    priors.absorb_prior(post, 1 - kept)
    absorb_one(post, DRIFT, 0.0, (1 - kept) / (priors.DRIFT_DEVIATION * slope(post)) ** 2)
    blocks.absorb_block_priors(post, 1 - kept)
