"""What renewing tables only when it pays saves in bytes, and what it costs in surplus.

Every hundredth of 200,000 placements stands for its neighbours. The served tables bid, and each
bid is scored beside the bid of a table that is always new. It counts, so it needs no quiet machine.
"""

import numpy as np
from scipy.special import ndtr

from benchmarks.rig import show
from bidshade.core.learner import GOOD_TABLE, NEW_TABLE, OUTCOME
from bidshade.core.prior import STARTING_TABLE
from bidshade.core.table import best_bid
from bidshade.learner.posteriors import LEAST_OUTCOMES
from bidshade.learner.worker import LONGEST_CYCLE_SECONDS
from bidshade.models import make_learner

PLACEMENTS, SAMPLE, BIDS_A_SECOND, PRICE_SPREAD = 200_000, 100, 100_000, 0.5
WATCHED_CYCLES, SKIPPED_CYCLES = 30, 40  # between watches, this many cycles are taken as one


class Sample:
    def __init__(self, seed=0):
        self.rng, self.learner = np.random.default_rng(seed), make_learner("adaptive")
        ranks = np.arange(SAMPLE // 2, PLACEMENTS, SAMPLE)
        self.rates = BIDS_A_SECOND / ranks / np.sum(1 / np.arange(1, PLACEMENTS + 1))
        self.levels = self.rng.lognormal(0, 0.6, len(ranks))
        self.states, self.taught = [None] * len(ranks), np.zeros(len(ranks))
        self.served, self.newest = {}, {}
        self.pool, self.now = np.zeros(self.learner.pool_size), 0.0

    def cycle(self, seconds):
        """Bytes, expected surplus and forecast over true wins: each served, then always new."""
        counts = self.rng.poisson(self.rates * seconds)
        rows = np.repeat(np.arange(len(counts)), counts)
        outcomes = np.zeros(len(rows), OUTCOME)
        levels, lucks = self.levels[rows], self.rng.random(len(rows))
        outcomes["value"] = values = 2 * levels * self.rng.lognormal(0, 0.6, len(rows))
        prior = self.learner.prior(self.pool) or STARTING_TABLE
        surplus, forecast, wins = [], [], []
        for tables in (self.newest, self.served):
            asked = zip(rows.tolist(), values.tolist(), lucks.tolist(), strict=True)
            chosen = [best_bid(tables.get(at, prior), v, 0.0, 0, v, luck) for at, v, luck in asked]
            bids, rates = np.array(chosen).T
            chances = ndtr(np.log(bids / levels) / PRICE_SPREAD)
            surplus.insert(0, chances @ (values - bids))
            forecast.insert(0, rates.sum())
            wins.insert(0, chances.sum())
        outcomes["bid"], outcomes["won"] = bids, self.rng.random(len(rows)) < chances
        outcomes["price"], outcomes["weight"], outcomes["time"] = np.nan, 1, self.now
        touched, outcomes["placement"] = np.unique(rows, return_inverse=True)
        self.now += seconds
        return np.array([self._learn(touched, outcomes, counts), surplus, forecast, wins])

    def _learn(self, touched, outcomes, counts):
        given = [self.states[at] for at in touched], outcomes, self.pool, self.now
        needs = np.where(self.taught[touched] >= LEAST_OUTCOMES, GOOD_TABLE, NEW_TABLE)
        update = self.learner.update(*given, needs=needs)
        newest, sizes = self.learner.update(*given).tables, np.zeros(2)
        self.pool, self.taught = self.pool + SAMPLE * update.pooled, self.taught + counts
        for at, state, table, new in zip(
            touched, update.states, update.tables, newest, strict=True
        ):
            self.states[at] = state
            if self.taught[at] >= LEAST_OUTCOMES:
                self.served[at], self.newest[at] = table or self.served[at], new
                sizes += len(table), len(new)
        return sizes


def renewal(minutes=(0, 5, 20)):
    sample = Sample()
    for minute in minutes:
        while sample.now < 60 * minute:
            sample.cycle(SKIPPED_CYCLES * LONGEST_CYCLE_SECONDS)
        cycles = [sample.cycle(LONGEST_CYCLE_SECONDS) for _ in range(WATCHED_CYCLES)]
        sizes, surplus, forecast, wins = np.sum(cycles, axis=0)
        sent = sizes * SAMPLE / (WATCHED_CYCLES * LONGEST_CYCLE_SECONDS) / 1e6
        show(
            f"tables, {minute} minutes from cold", sent[0], "MB/s", sent[1], "all that are touched"
        )
        show("  surplus lost", 100 * (1 - surplus[0] / surplus[1]), "%")
        calibration = forecast / wins
        show("  forecast over true wins", calibration[0], "", calibration[1], "always new")
