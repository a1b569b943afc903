"""Seeded markets through the service. Each limit is well below a fixed ratio's regret."""

import numpy as np
import pytest

from bidshade.local import LocalService
from bidshade.offline import simulation
from bidshade.offline.markets import MARKETS


def play(auctions, step):
    with LocalService(seed=1) as service:
        return simulation.play(auctions, service, step)[0]


def regret(auctions, bids):
    return 1 - auctions.surplus(bids).sum() / auctions.surplus(auctions.best_bids()).sum()


@pytest.mark.parametrize(
    ("market", "limit"),
    [
        ("steady", 0.02),
        ("tracking", 0.02),
        ("two-crowds", 0.07),
        ("spikes", 0.04),
        ("informed-floors", 0.03),
        ("sharp", 0.04),
        ("wide-values", 0.05),
        ("outbid", 0.03),
        ("shocks", 0.03),
        ("long-tail", 0.05),
        ("priced", 0.03),
        ("thinned", 0.14),
    ],
)
def test_regret_from_a_cold_start(market, limit):
    auctions = MARKETS[market].draw(seed=1, count=30_000, seconds=6 * 3600)
    assert regret(auctions, play(auctions, 600)) < limit


def test_hidden_floors_are_bid_exactly_with_no_reported_price():
    auctions = MARKETS["hidden-floors"].draw(seed=1, count=50_000, seconds=6 * 3600)
    bids, best = play(auctions, 600), auctions.best_bids()
    on_floor = (best == auctions.fixed[:, 0]) & (auctions.phase > 0.5)
    assert np.mean(bids[on_floor] == best[on_floor]) > 0.5
