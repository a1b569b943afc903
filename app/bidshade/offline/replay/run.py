"""Plays each learner and each yardstick through a log."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bidshade.core.arrays import Floats, Ints, Records
from bidshade.core.learner import Learner
from bidshade.offline.logs import Log, Progress, judge
from bidshade.offline.replay.fixed_ratio import BestRatios, best_ratios, ratio_bids
from bidshade.offline.replay.loop import learner_bids
from bidshade.offline.replay.tally import Judged, Tally, tally


@dataclass(frozen=True)
class Replay:
    log: Log
    seed: int
    prices: bool  # whether learners were told prices
    learners: list[str]
    tallies: dict[str, Tally]  # the learners, then the yardsticks
    ratios: BestRatios

    def busiest(self, count: int | None = None) -> Ints:
        """Placements with the most auctions first, then by exchange and name."""
        auctions = self.tallies["no_shading"].by_placement.auctions
        return np.argsort(-auctions, kind="stable")[:count]


def replay(
    log: Log,
    learners: Sequence[Learner],
    seed: int = 0,
    prices: bool = True,
    progress: Progress = lambda task, share: None,
) -> Replay:
    def judged(name: str, batches: Iterable[tuple[Records, Floats]]) -> Iterator[Judged]:
        seen = 0
        progress(name, 0)
        for auctions, bids in batches:
            yield auctions, bids, *judge(auctions, bids)
            seen += len(auctions)
            progress(name, seen / log.rows)

    def fixed(name: str, ratios: Floats) -> None:
        bids = ((a, ratio_bids(a, ratios[a["placement"]])) for a in log.batches())
        tallies[name] = tally(log, judged(name, bids))

    tallies = {
        learner.name: tally(log, judged(learner.name, learner_bids(log, learner, seed, prices)))
        for learner in learners
    }
    names, ratios, ones = list(tallies), best_ratios(log), np.ones(len(log.placements))
    fixed("best_fixed_ratio", ones * ratios.overall)
    fixed("best_placement_ratio", ratios.by_placement)
    if log.census.shaded:
        as_logged = ((a, a["bid"], a["won"], np.zeros(len(a), bool)) for a in log.batches())
        tallies["logged_bids"] = tally(log, as_logged)
    fixed("no_shading", ones)
    return Replay(log, seed, prices, names, tallies, ratios)
