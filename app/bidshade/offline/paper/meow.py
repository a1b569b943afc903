"""MEOW (Zhang et al. 2021): exponential weights over a few prices in each bin of values.

Busy bins split, quiet neighbours merge, and each bin's prices close in on its best one.
"""

from dataclasses import dataclass

import numpy as np

from bidshade.core.arrays import Floats, Ints, Records
from bidshade.offline.paper.protocol import Fold, Settings

FIRST_BINS, MOST_BINS = 8, 64
PRICES = 20
SPLIT_ABOVE, MERGE_BELOW = 2500, 250  # discounted auctions
STEP = 1000  # auctions between discounts, splits and merges
DISCOUNT = 0.99
REQUANTISE_EVERY = 15_000  # auctions
KEPT_EACH_SIDE = 6  # prices around the best, whose span the new prices cover
LEARNING_RATE = 1.0  # for rewards in units of the bin's top value


@dataclass
class Bin:
    top: float  # it has the values above the last bin's top; the last bin has all higher ones too
    prices: Floats
    rewards: Floats  # that each price would have earned
    count: float = 0.0


class Meow:
    def __init__(self, values: Floats) -> None:
        tops = np.unique(np.quantile(values, np.arange(1, FIRST_BINS + 1) / (FIRST_BINS + 0.1)))
        shares = np.arange(1, PRICES + 1) / (PRICES + 1)
        self.bins = [Bin(top, top * shares, np.zeros(PRICES)) for top in tops]
        self._since_requantised = 0

    def bid(self, values: Floats, rng: np.random.Generator) -> Floats:
        bids, index = np.empty(len(values)), self._index(values)
        for at, bin_ in enumerate(self.bins):
            weights = np.exp(LEARNING_RATE * (bin_.rewards - bin_.rewards.max()) / bin_.top)
            count = np.count_nonzero(index == at)
            bids[index == at] = rng.choice(bin_.prices, count, p=weights / weights.sum())
        return np.minimum(bids, values)

    def learn(self, auctions: Records) -> None:
        """A price earns where it is known to win. On a logged loss no legal bid would have."""
        index = self._index(auctions["value"])
        for at, bin_ in enumerate(self.bins):
            own = auctions[index == at, None]
            gains = np.maximum(own["value"] - bin_.prices, 0) * (bin_.prices >= own["high"])
            bin_.rewards = DISCOUNT * bin_.rewards + gains.sum(axis=0)
            bin_.count = DISCOUNT * bin_.count + len(own)
        self._rebin()
        self._since_requantised += len(auctions)
        if self._since_requantised >= REQUANTISE_EVERY:
            self._since_requantised = 0
            for bin_ in self.bins:
                _requantise(bin_)

    def _index(self, values: Floats) -> Ints:
        return np.searchsorted([bin_.top for bin_ in self.bins[:-1]], values)

    def _rebin(self) -> None:
        bins: list[Bin] = []
        room = MOST_BINS - len(self.bins)
        for bin_ in self.bins:
            if bins and bins[-1].count + bin_.count < MERGE_BELOW:
                busier = max(bins[-1], bin_, key=lambda one: one.count)
                bins[-1] = Bin(bin_.top, busier.prices, busier.rewards, bins[-1].count + bin_.count)
            elif bin_.count > SPLIT_ABOVE and room:
                room -= 1
                middle = ((bins[-1].top if bins else 0) + bin_.top) / 2
                for top in (middle, bin_.top):
                    bins.append(Bin(top, bin_.prices, bin_.rewards / 2, bin_.count / 2))
            else:
                bins.append(bin_)
        self.bins = bins


def _requantise(bin_: Bin) -> None:
    best, step = bin_.prices[bin_.rewards.argmax()], bin_.prices[1] - bin_.prices[0]
    low = max(best - KEPT_EACH_SIDE * step, best / PRICES)
    prices = np.linspace(low, best + KEPT_EACH_SIDE * step, PRICES)
    bin_.prices, bin_.rewards = prices, np.interp(prices, bin_.prices, bin_.rewards)


def meow(fold: Fold, settings: Settings, rng: np.random.Generator) -> Floats:
    model, history = Meow(fold.prior["value"]), fold.history
    for start in range(0, len(history), STEP):
        model.learn(history[start : start + STEP])
    return np.array([[fold.score(model.bid(fold.values, rng))] for _ in range(settings.trials)])
