"""Algorithm 1 on live traffic: the cold start, the roll, new cuts and corrected outcomes.

A placement's state is a row of float64 cells. After the header, a new placement has the auctions
that it has seen so far. Later it has a sample of prices, the published win rates and the arms.
"""

import numpy as np

from bidshade.core.arrays import Floats, Ints, Records
from bidshade.learners.bayesmab import algorithm1
from bidshade.learners.bayesmab.arms import (
    ALPHA,
    BETA,
    LOSSES,
    PRICE,
    ROWS,
    WINS,
    cut_arms,
    first_arms,
    posterior_mean,
    posterior_variance,
    price_bounds,
)
from bidshade.learners.bayesmab.draws import SLOTS, draw
from bidshade.learners.compiled import compiled

VERSION = 0  # the learner writes this cell
PERIOD = 1
STREAM = 2  # of the latest draws
ARMS = 3  # how many there are; 0 during the cold start
ASKED = 4  # the K that they were cut for
SEEN = 5  # auctions, discounted at each roll once the arms are cut
HEADER = 6

SAMPLE = 128  # auctions in the cold start, and prices in the sample
ENOUGH_ROUNDS = 100  # for a period's own win rates to replace the last table
MOVED = 0.2  # the share of prices that must have changed sides of an arm for a new cut
LEAST_EVIDENCE = 2.0  # α + β is never discounted below that of Beta(1, 1)
LEAST_COUNT = 1e-3
SHADE = 0.0


@compiled
def state_size(arms: int, seen: float) -> int:
    return HEADER + (SAMPLE + (1 + ROWS) * arms if arms else 3 * int(seen))


@compiled
def _parts(state: Floats) -> tuple[Floats, Floats, Floats]:
    """The sample, the published win rates and the arms."""
    count, first = int(state[ARMS]), HEADER + SAMPLE
    arms = state[first + count : first + (1 + ROWS) * count].reshape(ROWS, count)
    return state[HEADER:first], state[first : first + count], arms


@compiled
def _install(state: Floats, arms: Floats, asked: int) -> None:
    state[ARMS], state[ASKED] = arms.shape[1], asked
    _, rates, stored = _parts(state)
    for k in range(len(rates)):
        rates[k] = posterior_mean(arms, k)
        for row in range(ROWS):
            stored[row, k] = arms[row, k]


@compiled
def _start_period(state: Floats, weight: int) -> None:
    """Start Algorithm 1, taking the posterior's median price as the first market price."""
    arms = _parts(state)[2]
    median = 0
    while posterior_mean(arms, median) < posterior_mean(arms, arms.shape[1] - 1) / 2:
        median += 1
    algorithm1.start(arms, arms[PRICE, median], weight)


@compiled
def _wait(state: Floats, price: float, lost_at: float, won_at: float, sign: float) -> None:
    """Keep an auction of the cold start, or forget the kept one that is being taken back."""
    kept, seen = state[HEADER : HEADER + 3 * SAMPLE].reshape(3 * SAMPLE // 3, 3), int(state[SEEN])
    if sign > 0:
        kept[seen, 0], kept[seen, 1], kept[seen, 2] = price, lost_at, won_at
        state[SEEN] += 1
        return
    for at in range(seen):
        if _close(kept[at, 1], lost_at) and _close(kept[at, 2], won_at):
            for column in range(3):
                kept[at, column] = kept[seen - 1, column]
            state[SEEN] -= 1
            return


@compiled
def _close(one: float, other: float) -> bool:
    return np.float32(one) == np.float32(other)


@compiled
def _end_cold_start(state: Floats, asked: int, weight: int) -> None:
    kept = state[HEADER : HEADER + 3 * SAMPLE].reshape(SAMPLE, 3).T.copy()
    for at in range(SAMPLE):
        state[HEADER + at] = kept[0, at]
    _install(state, first_arms(cut_arms(np.sort(kept[0]), asked), kept[1], kept[2]), asked)
    _start_period(state, weight)


@compiled
def _have_moved(prices: Floats, arms: Floats) -> bool:
    """Whether sorted prices no longer fall about equally between the arms."""
    count, below = arms.shape[1], 0
    for k in range(count):
        while below < len(prices) and prices[below] < arms[PRICE, k]:
            below += 1
        if abs(below / len(prices) - (k + 0.5) / count) > MOVED + 0.5 / count:
            return True
    return False


@compiled
def _cut_again(state: Floats, asked: int) -> None:
    """If values have moved or K has changed, cut new arms and interpolate the posterior."""
    sample, _, old = _parts(state)
    prices = np.sort(sample)
    if asked == state[ASKED] and not _have_moved(prices, old):
        return
    midpoints = cut_arms(prices, asked)
    new = np.zeros((ROWS, len(midpoints)))
    above, last = 0, old.shape[1] - 1
    for k, price in enumerate(midpoints):
        while above < last and old[PRICE, above] < price:
            above += 1
        low, high = old[PRICE, max(above - 1, 0)], old[PRICE, above]
        mean, evidence = posterior_mean(old, above), LEAST_EVIDENCE
        if price > high:
            mean = 1 - (1 - mean) * high / price
        elif not above:
            mean *= price / high
        else:
            mean -= (mean - posterior_mean(old, above - 1)) * (high - price) / (high - low)
            evidence = old[ALPHA, above] + old[BETA, above]
        new[PRICE, k] = price
        new[ALPHA, k] = max(mean * evidence, LEAST_COUNT)
        new[BETA, k] = max((1 - mean) * evidence, LEAST_COUNT)
    _install(state, new, asked)


@compiled
def _publish(state: Floats) -> bool:
    """Algorithm 2, line 1, if this period has had enough rounds."""
    _, rates, arms = _parts(state)
    if arms[WINS, 0] + arms[LOSSES, 0] < ENOUGH_ROUNDS:
        return False
    for k in range(len(rates)):
        rates[k] = algorithm1.win_rate(arms, k)
    return True


@compiled
def _roll(state: Floats, period: float, kappa: float, asked: int, weight: int) -> None:
    """Section 3.2: discount the posterior by κ for each period that has ended, and start anew."""
    if period <= state[PERIOD]:
        return
    discount = kappa ** (period - state[PERIOD])
    state[PERIOD] = period
    if not state[ARMS]:
        return
    _, rates, arms = _parts(state)
    thin = not _publish(state) and arms[WINS, 0] + arms[LOSSES, 0] > 0
    for k in range(len(rates)):
        if thin:  # or a placement that never has enough rounds would never get a new table
            rates[k] = posterior_mean(arms, k)
        kept = max(discount, min(LEAST_EVIDENCE / (arms[ALPHA, k] + arms[BETA, k]), 1.0))
        arms[ALPHA, k] = max(arms[ALPHA, k] * kept, LEAST_COUNT)
        arms[BETA, k] = max(arms[BETA, k] * kept, LEAST_COUNT)
    state[SEEN] *= discount
    _cut_again(state, asked)
    _start_period(state, weight)


@compiled
def _take_back(arms: Floats, lost_at: float, won_at: float, stream: int) -> None:
    """Subtract a round. The arms that its auction decided are restored exactly, and those that
    were drawn are drawn again, which restores them on average."""
    market = algorithm1.infer_market(arms, algorithm1.eq5_select(arms), lost_at, won_at, stream)
    for k in range(arms.shape[1]):
        posterior, count = (ALPHA, WINS) if k >= market else (BETA, LOSSES)
        arms[posterior, k] = max(arms[posterior, k] - 1, LEAST_COUNT)
        arms[count, k] -= 1


@compiled
def _learn(state: Floats, outcome: np.void, asked: int, weight: int) -> None:
    state[STREAM] += 1
    stream = int(state[STREAM])
    lost_at, won_at = price_bounds(outcome["bid"], outcome["won"], outcome["price"])
    price = outcome["value"] * (1 - SHADE * draw(stream, SLOTS - 1))
    if not state[ARMS]:
        _wait(state, price, lost_at, won_at, outcome["weight"])
        if state[SEEN] == SAMPLE:
            _end_cold_start(state, asked, weight)
        return
    sample, _, arms = _parts(state)
    if outcome["weight"] < 0:
        _take_back(arms, lost_at, won_at, stream)
        return
    algorithm1.play_round(arms, algorithm1.eq5_select(arms), lost_at, won_at, stream, weight)
    state[SEEN] += 1
    slot = int(draw(stream, SLOTS - 2) * max(state[SEEN], SAMPLE))
    if slot < SAMPLE:
        sample[slot] = price


@compiled
def advance(
    cells: Floats,
    starts: Ints,
    outcomes: Records,
    now: float,
    period: float,
    kappa: float,
    asked: int,
    weight: int,
) -> tuple[Floats, Ints, Floats, Ints]:
    """Learn the outcomes and roll to `now`, for the states at `cells[starts[i]:starts[i + 1]]`.

    Returns the new cells and starts; then, for the tables, each placement's prices, win rates and
    deviations, and its number of arms.
    """
    count = len(starts) - 1
    state = np.empty(max(state_size(255, 0), state_size(0, SAMPLE)))
    new_cells, new_starts = np.empty(len(cells) + len(state)), np.zeros(count + 1, np.int64)
    curves, sizes = np.empty((3, count, asked)), np.zeros(count, np.int64)
    at = 0
    for index in range(count):
        state[:HEADER] = 0
        for cell in range(starts[index + 1] - starts[index]):
            state[cell] = cells[starts[index] + cell]
        if state[ARMS] and state[ASKED] != asked:
            _cut_again(state, asked)
            _start_period(state, weight)
        while at < len(outcomes) and outcomes[at]["placement"] == index:
            _roll(state, min(outcomes[at]["time"], now) // period, kappa, asked, weight)
            _learn(state, outcomes[at], asked, weight)
            at += 1
        _roll(state, now // period, kappa, asked, weight)
        if state[ARMS]:
            _publish(state)
            _, rates, arms = _parts(state)
            sizes[index] = len(rates)
            for k in range(len(rates)):
                curves[0, index, k] = arms[PRICE, k]
                curves[1, index, k] = max(rates[k], curves[1, index, k - 1] if k else 0.0)
                curves[2, index, k] = np.sqrt(posterior_variance(arms, k))
        first, size = new_starts[index], state_size(int(state[ARMS]), state[SEEN])
        if first + size > len(new_cells):
            new_cells = np.concatenate((new_cells, np.empty(len(new_cells))))
        for cell in range(size):
            new_cells[first + cell] = state[cell]
        new_starts[index + 1] = first + size
    return new_cells, new_starts, curves, sizes
