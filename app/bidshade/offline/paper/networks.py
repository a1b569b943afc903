"""DLF (Ren et al. 2019) and EDDN (Zhou et al. 2021), which need the extra `networks`.

A log's one feature is the value, so both see it as one of a few equal-frequency bands. Their losses
are then sums over counts, and every step is on the full batch. The first axis of every weight is
the trial: the trials share no weight, and are trained side by side only for speed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd import grad
from autograd.misc.optimizers import adam
from autograd.scipy.stats import norm

from bidshade.core.arrays import Floats, Ints, Records
from bidshade.offline.paper.bandit import arm_prices
from bidshade.offline.paper.days import priced_wins
from bidshade.offline.paper.protocol import Fold, Settings, algorithm2

Tensor = Any  # an array, or autograd's tracer of one
Weights = dict[str, Tensor]
BANDS = 24
HIDDEN = 12
STEP_SIZE = 0.02
DLF_PRICE_SHARE = 0.25  # of DLF's loss; the rest is for winning or losing
EDDN_BOUNDS = 200  # censored bids are rounded to this many quantiles


@dataclass(frozen=True)
class Examples:
    """A fold's history, with each auction's band, and the bands' scaled log values."""

    auctions: Records
    band: Ints
    features: Floats
    edges: Floats

    @classmethod
    def of(cls, auctions: Records) -> "Examples":
        values = auctions["value"]
        edges = np.unique(np.quantile(values, np.arange(1, BANDS) / BANDS, method="lower"))
        edges = edges[edges < values.max()]
        band, logs = edges.searchsorted(values), np.log(values)
        centres = np.bincount(band, logs) / np.bincount(band)
        return cls(auctions, band, (centres[:, None] - logs.mean()) / (logs.std() + 1e-3), edges)

    def shares(self, chosen: Tensor, column: Ints, columns: int) -> Floats:
        """[band, column]: the share of all auctions that are chosen and fall there."""
        counts = np.zeros((len(self.features), columns))
        np.add.at(counts, (self.band[chosen], column[chosen]), 1 / len(self.band))
        return counts


def dlf_win_rates(
    examples: Examples, prices: Floats, trials: int, steps: int, rng: np.random.Generator
) -> Floats:
    """[trial, band, price]. An LSTM walks up the prices and gives the hazard of each interval.

    The loss is the censored likelihood of each price's interval, and that of each bid's outcome.
    """
    auctions, count = examples.auctions, len(prices)
    won, priced = auctions["won"], priced_wins(auctions)
    # Interval i ends at prices[i]. A bid is judged at the price below it, since the rest of its
    # interval would show only the wins. A win with no price can't be judged there.
    interval = prices.searchsorted(auctions["high"])
    bid = prices.searchsorted(auctions["bid"], "right") - 1
    known = (priced | ~won) & (bid >= 0)
    wins = known & (interval <= bid)
    at_price = examples.shares(wins, interval, count)
    won_at, lost_at = (examples.shares(c, bid, count) for c in (wins, known & ~wins))
    places = np.linspace(-2, 2, count)[:, None]

    def logits(weights: Weights) -> Tensor:
        embedded = anp.tanh(_dense(weights, "embed", examples.features))
        from_value = _dense(weights, "value", embedded)
        hidden = cell = np.zeros((trials, len(examples.features), HIDDEN))
        outputs = []
        for place in places:
            mixed = anp.tanh(from_value + place * weights["place"] + hidden @ weights["hidden"])
            enter, keep, show, candidate = anp.split(mixed, 4, axis=-1)
            cell = ((1 + keep) * cell + (1 + enter) * candidate) / 2  # (1 + tanh) / 2 is a sigmoid
            hidden = (1 + show) / 2 * anp.tanh(cell)
            outputs.append(_dense(weights, "hazard", hidden))
        return 2 * anp.concatenate(outputs, axis=-1) - np.log(count)

    def log_survival(logit: Tensor) -> Tensor:
        return -anp.logaddexp(0, logit) @ np.triu(np.ones((count, count)))

    def loss(weights: Weights) -> Tensor:
        logit = logits(weights)
        survival = log_survival(logit)
        price = anp.sum(at_price * (survival + logit) + lost_at * survival)
        outcome = anp.sum(lost_at * survival + won_at * anp.log(1e-9 - anp.expm1(survival)))
        return -DLF_PRICE_SHARE * price - (1 - DLF_PRICE_SHARE) * outcome

    sizes = {"embed": (1, HIDDEN), "value": (HIDDEN, 4 * HIDDEN), "hazard": (HIDDEN, 1)}
    weights = _layers(sizes, trials, rng)
    weights["place"] = rng.normal(0, 0.5, (trials, 1, 4 * HIDDEN))
    weights["hidden"] = rng.normal(0, 0.5 / HIDDEN**0.5, (trials, HIDDEN, 4 * HIDDEN))
    rates: Floats = -np.expm1(log_survival(logits(_trained(loss, weights, steps))))
    return rates


def eddn_win_rates(
    examples: Examples, prices: Floats, trials: int, steps: int, rng: np.random.Generator
) -> Floats:
    """[trial, band, price]. A network gives the parameters of a log-normal market price.

    The loss is the density at each known price, and the tail beyond each bid that was not priced.
    """
    auctions = examples.auctions
    won, priced = auctions["won"], priced_wins(auctions)
    known = np.where(priced, auctions["high"], auctions["bid"])
    logs = np.log(np.maximum(known, 1e-3 * np.median(auctions["bid"])))  # a price may be 0
    centre, logs = logs.mean(), logs - logs.mean()
    count, total, squares = (
        np.bincount(examples.band, priced * logs**power / len(logs))[:, None] for power in range(3)
    )
    bounds = np.quantile(logs, (np.arange(EDDN_BOUNDS) + 0.5) / EDDN_BOUNDS)
    nearest = ((bounds[1:] + bounds[:-1]) / 2).searchsorted(logs)
    lost_at, won_at = (examples.shares(c, nearest, EDDN_BOUNDS) for c in (~won, won & ~priced))

    def distribution(weights: Weights) -> tuple[Tensor, Tensor]:
        hidden = anp.tanh(_dense(weights, "first", examples.features))
        hidden = anp.tanh(_dense(weights, "second", hidden))
        spread = 0.01 + anp.logaddexp(0, _dense(weights, "spread", hidden))
        return _dense(weights, "mean", hidden), spread

    def loss(weights: Weights) -> Tensor:
        mean, spread = distribution(weights)
        error = squares - 2 * mean * total + mean**2 * count
        density = -anp.sum(count * anp.log(spread) + error / (2 * spread**2))
        below = 1e-9 + (1 - 2e-9) * norm.cdf((bounds - mean) / spread)
        return -density - anp.sum(lost_at * anp.log1p(-below) + won_at * anp.log(below))

    sizes = {"first": (1, HIDDEN), "second": (HIDDEN, HIDDEN)}
    weights = _layers(sizes | {"mean": (HIDDEN, 1), "spread": (HIDDEN, 1)}, trials, rng)
    mean, spread = distribution(_trained(loss, weights, steps))
    rates: Floats = norm.cdf((np.log(prices) - centre - mean) / spread)
    return rates


@dataclass(frozen=True)
class Network:
    """Section 4.3: a network's win rates at the arms' prices are the input of Algorithm 2."""

    win_rates: Callable[[Examples, Floats, int, int, np.random.Generator], Floats]

    def __call__(self, fold: Fold, settings: Settings, rng: np.random.Generator) -> Floats:
        examples, prices = Examples.of(fold.history), arm_prices(fold)
        by_band = np.split(fold.values, fold.values.searchsorted(examples.edges, "right"))
        scores = []
        for rates in self.win_rates(examples, prices, settings.trials, settings.network_steps, rng):
            bids = [algorithm2(prices, *band) for band in zip(rates, by_band, strict=True)]
            scores.append([fold.score(np.concatenate(bids))])
        return np.array(scores)


def _layers(sizes: dict[str, tuple[int, int]], trials: int, rng: np.random.Generator) -> Weights:
    weights: Weights = {}
    for name, (inputs, outputs) in sizes.items():
        weights[name] = rng.normal(0, 0.5 / inputs**0.5, (trials, inputs, outputs))
        weights[f"{name} bias"] = np.zeros((trials, 1, outputs))
    return weights


def _dense(weights: Weights, name: str, inputs: Tensor) -> Tensor:
    return anp.matmul(inputs, weights[name]) + weights[f"{name} bias"]


def _trained(loss: Callable[[Weights], Tensor], weights: Weights, steps: int) -> Weights:
    slope = grad(loss)
    trained: Weights = adam(lambda at, _: slope(at), weights, num_iters=steps, step_size=STEP_SIZE)
    return trained
