"""Methods that the paper doesn't test: the service's learners, a fixed ratio, a logistic model."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from bidshade.core.arrays import Floats, Records
from bidshade.core.learner import OUTCOME
from bidshade.core.options import LearnerName
from bidshade.models import make_learner
from bidshade.offline.bidder import OfflineBidder
from bidshade.offline.logs import exact_price
from bidshade.offline.paper.protocol import SURPLUS, Fold, Settings
from bidshade.offline.replay.fixed_ratio import RATIOS
from bidshade.offline.replay.regression import Prior, Term, fit_logistic

STEP = 1000  # auctions that a learner is taught at a time
LEAST_SHARE = 0.1  # of the logged bid, for the logistic model's examples
WEAK_PRIOR = Prior(copies=3, size=1, spread=10, least=10)  # so that separable examples fit


@dataclass(frozen=True)
class Served:
    """A learner on its default settings, taught the logged bids. Its test bids explore as usual."""

    name: LearnerName

    def __call__(self, fold: Fold, settings: Settings, rng: np.random.Generator) -> Floats:
        bidder = OfflineBidder(make_learner(self.name), int(rng.integers(2**32)))
        outcomes = _outcomes(fold.history)
        for start in range(0, len(outcomes), STEP):
            step = outcomes[start : start + STEP]
            bidder.learn(step, float(step["time"][-1]))
        placements, floors = np.zeros(len(fold.values), np.int64), np.zeros(len(fold.values))
        trials = (bidder.bid(placements, fold.values, floors)[0] for _ in range(settings.trials))
        return np.array([[fold.score(bids)] for bids in trials])


def _outcomes(auctions: Records) -> Records:
    outcomes = np.zeros(len(auctions), OUTCOME)
    for name in ("time", "value", "bid", "won"):
        outcomes[name] = auctions[name]
    outcomes["price"], outcomes["weight"] = exact_price(auctions), 1
    return outcomes


def best_fixed_ratio(fold: Fold, settings: Settings, rng: np.random.Generator) -> Floats:
    """Chosen with hindsight, on the test day itself."""
    scores = np.array([fold.score(ratio * fold.values) for ratio in RATIOS])
    best: Floats = scores[scores[:, SURPLUS].argmax()]
    return best[None, None]


def logistic(fold: Fold, settings: Settings, rng: np.random.Generator) -> Floats:
    """Pan et al. 2020: the log-odds of winning are linear in the log bid and the log value."""
    history = fold.history
    history = history[(history["low"] == history["high"]) | ~history["won"]]
    centre = np.log(history["value"]).mean()
    scores = []
    for _ in range(settings.trials):
        # A second-price log decides every bid up to its own, so each row gives a shaded example.
        bids = history["bid"] * rng.uniform(LEAST_SHARE, 1, len(history))
        inputs = (
            np.ones(len(bids)),
            np.log(bids / history["value"]),
            np.log(history["value"]) - centre,
        )
        term = Term(WEAK_PRIOR, np.tile(np.arange(3), (len(bids), 1)), np.column_stack(inputs))
        base, slope, tilt = fit_logistic([term], bids >= history["high"]).coefficients
        shares = _best_shares(base + tilt * (np.log(fold.values) - centre), slope)
        scores.append([fold.score(shares * fold.values)])
    return np.array(scores)


def _best_shares(log_odds_at_value: Floats, slope: float) -> Floats:
    """Bisect for the share of the value at which the expected surplus stops rising."""
    low, width = np.zeros(len(log_odds_at_value)), 1.0
    for _ in range(20):
        width /= 2
        share = low + width
        rising = slope * (1 - share) * expit(-log_odds_at_value - slope * np.log(share)) > share
        low = np.where(rising, share, low)
    return low + width
