"""The paper's Algorithm 1, line by line in plain Python. It shares no code with the product.

Arms are numbered from 1, as in the paper.
"""

import math
from dataclasses import dataclass

WEIGHTS = {
    "exponential": lambda gap: 1 / math.exp(gap),
    "linear": lambda gap: 1 - gap,
    "constant": lambda gap: 1,
}


@dataclass
class Run:
    alpha: list
    beta: list
    plays: list
    rewards: list


def algorithm1(bids, alpha0, beta0, first_price, auctions, draws, weight="exponential"):
    """An auction is (our bid, won, price or None). `draws[t][k - 1]` is arm k's in round t."""
    top = len(bids)
    arms = range(1, top + 1)
    b, alpha, beta = (dict(zip(arms, column, strict=True)) for column in (bids, alpha0, beta0))

    def w(k, price):
        return WEIGHTS[weight](abs(b[k] - price) / b[top])

    def index(k):  # Eq. 6
        total = alpha[k] + beta[k]
        return alpha[k] / total + alpha[k] * beta[k] / (total**2 * (total + 1))

    def bonus(k, t):  # Eq. 7
        return math.sqrt(2 * math.log(t) / max(plays[k], 1)) if t else 0

    def observe(k, auction, draw):
        bid, won, price = auction
        if price is not None:
            return b[k] >= price
        if won and b[k] >= bid:
            return True
        if not won and b[k] <= bid:
            return False
        return draw[k - 1] < alpha[k] / (alpha[k] + beta[k])

    # Line 1
    plays, rounds_won = dict.fromkeys(arms, 0), dict.fromkeys(arms, 0)
    summed = {k: w(k, first_price) * (alpha[k] / (alpha[k] + beta[k])) for k in arms}
    m, i, eta = dict(summed), {k: index(k) for k in arms}, dict.fromkeys(arms, 0)

    for t, (auction, draw) in enumerate(zip(auctions, draws, strict=True), 1):
        star = max(arms, key=lambda k: i[k] * m[k] + eta[k])  # line 3, Eq. 5
        plays[star] += 1
        if observe(star, auction, draw):  # lines 4 and 5
            s = {k: observe(k, auction, draw) for k in range(1, star)}
            k_minus = max((k for k in s if not s[k]), default=0)  # line 6, Eq. 2
            cheapest = k_minus + 1
        else:
            s = {k: observe(k, auction, draw) for k in range(star + 1, top + 1)}
            cheapest = min((k for k in s if s[k]), default=top + 1)  # line 9, Eq. 3
        for k in arms:  # lines 7 and 10
            if k >= cheapest:
                alpha[k] += 1
                rounds_won[k] += 1
                summed[k] += w(k, b[cheapest])
            else:
                beta[k] += 1
        for k in arms:  # line 12
            m[k] = summed[k] / (1 + rounds_won[k])  # Eq. 4
            i[k], eta[k] = index(k), bonus(k, t)
    return Run(*(list(column.values()) for column in (alpha, beta, plays, m)))
