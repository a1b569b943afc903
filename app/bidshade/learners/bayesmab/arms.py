"""Section 3.1's arms. One placement's are a matrix with a column an arm and these rows."""

import numpy as np

from bidshade.core.arrays import Floats
from bidshade.learners.compiled import compiled

PRICE = 0  # b, ascending
ALPHA = 1
BETA = 2
WINS = 3  # α(T) - α(0)
LOSSES = 4  # β(T) - β(0)
PLAYS = 5  # |T(k, t)|, the rounds in which the arm was k*
REWARD = 6  # m(k, 0) plus w of each round that the arm won
REWARDED = 7  # the number of terms in REWARD
ROWS = 8


@compiled
def cut_arms(prices: Floats, count: int) -> Floats:
    """The midpoints of `count` equal-frequency intervals of sorted prices. Ties give fewer."""
    ranks = np.linspace(0, len(prices) - 1, count + 1)
    midpoints = np.empty(count)
    found, low = 0, prices[0]
    for rank in ranks[1:]:
        below = min(int(rank), len(prices) - 1)
        above = min(below + 1, len(prices) - 1)
        high = prices[below] + (rank - below) * (prices[above] - prices[below])
        if high > low:
            midpoints[found] = (low + high) / 2
            found, low = found + 1, high
    if not found:
        midpoints[0], found = low, 1
    return midpoints[:found]


@compiled
def first_arms(prices: Floats, lost_at: Floats, won_at: Floats) -> Floats:
    """Arms at these prices, with α(0) and β(0) from past auctions.

    Each arm starts from Beta(1, 1) and counts the auctions that decide it: it would have lost those
    with `lost_at` at or above its price, and won those with `won_at` at or below it.
    """
    arms = np.zeros((ROWS, len(prices)))
    for k, price in enumerate(prices):
        arms[PRICE, k], arms[ALPHA, k], arms[BETA, k] = price, 1, 1
        for auction in range(len(won_at)):
            arms[ALPHA, k] += price >= won_at[auction]
            arms[BETA, k] += price <= lost_at[auction]
    return arms


@compiled
def price_bounds(bid: float, won: bool, price: float) -> tuple[float, float]:
    """The highest bid known to lose an auction and the lowest known to win. `price` may be NaN."""
    if price >= 0:
        return np.nextafter(price, -np.inf), price
    return (-np.inf, bid) if won else (bid, np.inf)


@compiled
def posterior_mean(arms: Floats, k: int) -> float:
    return float(arms[ALPHA, k] / (arms[ALPHA, k] + arms[BETA, k]))


@compiled
def posterior_variance(arms: Floats, k: int) -> float:
    alpha, beta = arms[ALPHA, k], arms[BETA, k]
    return float(alpha * beta / ((alpha + beta) ** 2 * (alpha + beta + 1)))
