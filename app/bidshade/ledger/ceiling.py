"""The share of an exchange's bids that can be heard to win at any price: equation 2 of
docs/feedback.md.

Bids are counted in grades of their forecast. A ceiling shows as a win rate that stops rising with
the grade, while in a market that is merely dear it rises to the last one. Forecasts that are too
sure show the same, so a ceiling is only suspected until much higher bids have won no more often.
"""

import math
from statistics import NormalDist

import numpy as np

from bidshade.core.arrays import Bools, Floats
from bidshade.core.learner import USUAL_SLOPE

LOG_ODDS = np.arange(-6.0, 5.1, 0.5)  # of each grade's forecast, with the ceiling divided out
SHAPE = (3, len(LOG_ODDS))  # wins, stated losses and the rest
CEILINGS = np.append(1, 0.6 * 0.9 ** np.arange(25))  # a higher one hardly moves the best bid
MOST_IN_A_GRADE = 400  # outcomes of its rarer kind: more would only prove small misfits
REFUTED, AS_GOOD = 6.0, 1.0  # in log likelihood, below the best
REACHED = 0.45  # of a ceiling: the least win rate at which it is suspected
NEAR = 0.7  # of a suspected ceiling: bids with this forecast are raised, to probe it
NO_CEILING = 1.4  # times a suspected ceiling: the least that those probes win if there is none
CONFIRMED = 3.0  # in log likelihood
MOST_PROBES, PROBES_WANTED = 0.1, 40  # as a share of those bids, and in number
_START = np.array([0.0, 1.0, 0.0])  # a, b and the log-odds of h
_FIRMNESS = np.array([1 / 3**2, 1 / 0.5**2, 1 / 5**2])  # the prior's precision
_STEPS = 12
_NORMAL = NormalDist()


def count_grades(win_rate: Floats, wins: Floats, stated_loss: Bools, ceiling: float) -> Floats:
    """A win may count for more than 1, to stand for wins that are silent because they are late."""
    share = np.clip(win_rate / ceiling, 1e-6, 1 - 1e-6)
    grade = np.searchsorted(LOG_ODDS[:-1] + 0.25, np.log(share / (1 - share)))
    kinds = (wins, stated_loss, 1 - wins - stated_loss)
    return np.stack([np.bincount(grade, kind, SHAPE[1]) for kind in kinds]).astype(np.float64)


def suspect_ceiling(counts: Floats, current: float, odds: float) -> float:
    """The highest that fits about as well as any, once these counts refute `current`.

    Forecasts soon flatten to fit a ceiling, so that none seems needed. Only probes, with these
    `odds`, can then clear it.
    """
    fits = log_likelihoods(counts)
    highest = float(CEILINGS[np.argmax(fits >= fits.max() - AS_GOOD)])
    if counts[0].sum() < REACHED * highest * counts.sum():
        highest = 1.0  # few bids come near it, so it is not worth its probes
    refuted = fits[np.abs(CEILINGS - current).argmin()] < fits.max() - REFUTED
    return highest if refuted or (highest == 1 and odds < -CONFIRMED) else current


def probe_odds(suspected: float, probes: float, wins: float, raised: float) -> float:
    """The log of the odds that probes have met the suspected ceiling.

    `raised` is the sum of the logs of each probe over the bid that it replaced. Probes that were
    raised far would win more.
    """
    probit = _NORMAL.inv_cdf(min(suspected, 0.9)) + USUAL_SLOPE * raised / max(probes, 1)
    otherwise = min(max(NO_CEILING * suspected, _NORMAL.cdf(probit)), 0.9)
    if suspected >= otherwise:
        return -math.inf

    def fit(rate: float) -> float:
        return wins * math.log(rate) + (probes - wins) * math.log(1 - rate)

    # Probes that win far less than the ceiling have not reached it, so they confirm nothing.
    return fit(suspected) - max(fit(otherwise), fit(suspected / NO_CEILING**2))


def confirm_ceiling(
    suspected: float, current: float, odds: float, probes: float, wins: float
) -> float:
    """The ceiling to learn under. Once there is one, it stays while the probes favour it.

    One too low costs more than one too high, so it is a standard error over the probes' win rate.
    """
    if odds > CONFIRMED:
        most = (wins + math.sqrt(max(wins * (1 - wins / probes), 0))) / probes
        return max(suspected, float(CEILINGS[1:][np.abs(CEILINGS[1:] - most).argmin()]))
    return current if odds > -CONFIRMED else 1.0


def probe_share(probes: float) -> float:
    return MOST_PROBES / max(probes / PROBES_WANTED, 1) ** 3


def log_likelihoods(counts: Floats) -> Floats:
    """For each of `CEILINGS`, with a, b and h fitted by Fisher's scoring."""
    counts = np.maximum(counts, 0)
    rarer = np.minimum(counts[:2].sum(0), counts[2] + counts[:2].min(0))
    counts = counts * (MOST_IN_A_GRADE / np.maximum(rarer, MOST_IN_A_GRADE))
    fitted = np.tile(_START, (len(CEILINGS), 1))
    best = np.full(len(CEILINGS), -np.inf)
    for _ in range(_STEPS):
        chances, slopes = _chances(fitted)
        away = fitted - _START
        fits = (counts * np.log(chances)).sum((1, 2)) - (away**2 * _FIRMNESS).sum(1) / 2
        best = np.maximum(best, fits)
        score = (slopes * (counts / chances).reshape(len(fitted), 1, -1)).sum(2) - away * _FIRMNESS
        weighed = slopes * (counts.sum(0) / chances).reshape(len(fitted), 1, -1)
        information = weighed @ slopes.transpose(0, 2, 1) + np.diag(_FIRMNESS)
        step = np.linalg.solve(information, score[..., None])[..., 0]
        fitted += step / np.maximum(np.abs(step).max(1, keepdims=True) / 1.5, 1)
    return best


def _chances(fitted: Floats) -> tuple[Floats, Floats]:
    """The chances [ceiling, kind, grade], and their slopes [ceiling, parameter, kind × grade]."""
    (a, b, log_odds), c = fitted.T[..., None], CEILINGS[:, None]
    wins, h = 1 / (1 + np.exp(-a - b * LOG_ODDS)), 1 / (1 + np.exp(-log_odds))
    won, stated = c * wins, c * h * (1 - wins)
    rise, more_stated = won * (1 - wins), stated * (1 - h)
    by_a = np.stack([rise, -h * rise, (h - 1) * rise], 1)
    by_h = np.stack([0 * rise, more_stated, -more_stated], 1)
    slopes = np.stack([by_a, by_a * LOG_ODDS, by_h], 1).reshape(len(fitted), 3, -1)
    return np.stack([won, stated, 1 - won - stated], 1).clip(0) + 1e-4, slopes
