"""The closed loop: bid on a few auctions, and only then learn from them."""

from collections.abc import Iterator

import numpy as np

from bidshade.core.arrays import Floats, Records
from bidshade.core.learner import Learner
from bidshade.offline.bidder import OfflineBidder
from bidshade.offline.logs import Log
from bidshade.offline.replay.lessons import outcomes_of

STEP_SECONDS = 60  # the service's notice window
FEWEST, MOST = 32, 8192  # auctions in a step
GROWTH = 16  # a step is at most this part of all that came before it, so a cold start is quick


def learner_bids(
    log: Log, learner: Learner, seed: int, prices: bool
) -> Iterator[tuple[Records, Floats]]:
    """Each batch of the log, with the bids that the learner made before it saw their outcomes."""
    bidders = [OfflineBidder(learner, seed + at) for at in range(len(log.exchanges))]
    seen = 0
    for auctions in log.batches():
        bids = np.empty(len(auctions))
        exchanges = log.exchange_of[auctions["placement"]]
        for start, stop in _steps(auctions["time"].copy(), seen):
            for exchange in np.unique(exchanges[start:stop]):
                rows = start + np.flatnonzero(exchanges[start:stop] == exchange)
                bidder, step = bidders[exchange], auctions.take(rows)
                placements = step["placement"].astype(np.int64)
                bids[rows] = bidder.bid(placements, step["value"], step["floor"])[0]
                outcomes = outcomes_of(step, bids[rows], log.census, prices)
                bidder.learn(outcomes, float(step["time"][-1]))
        seen += len(auctions)
        yield auctions, bids


def _steps(times: Floats, seen: int) -> Iterator[tuple[int, int]]:
    start = 0
    while start < len(times):
        in_window = int(times.searchsorted(times[start] + STEP_SECONDS)) - start
        size = max(FEWEST, min(in_window, (seen + start) // GROWTH, MOST))
        yield start, start + size
        start += size
