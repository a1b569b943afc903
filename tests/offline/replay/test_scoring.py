from itertools import compress, product

import numpy as np
import polars as pl
import pytest

from bidshade.offline.logs import judge, read_logs
from bidshade.offline.replay import fixed_ratio
from bidshade.offline.replay.fixed_ratio import RATIOS, best_ratios, ratio_bids
from bidshade.offline.replay.tally import tally
from tests.support.auction_logs import first_price, market, saved


@pytest.mark.parametrize("seed", range(10))
def test_bounds_are_the_extremes_over_every_way_that_undecided_bids_could_fall(tmp_path, seed):
    frame = first_price(market(24, placements=2, seed=seed), seed=seed)
    with read_logs([saved(tmp_path / "log.csv", frame)]) as log:
        auctions = next(log.batches())
        bids = ratio_bids(auctions, 0.45)
        wins, undecided = judge(auctions, bids)
        scores = tally(log, [(auctions, bids, wins, undecided)]).by_placement
    for placement in range(2):
        own = auctions["placement"] == placement
        sure, open_rows = np.flatnonzero(own & wins), np.flatnonzero(own & undecided)
        worlds = [
            [*sure, *compress(open_rows, choice)]
            for choice in product([False, True], repeat=len(open_rows))
        ]
        figures = {
            "surplus": [(auctions["value"] - bids)[won].sum() for won in worlds],
            "cpm": [bids[won].mean() for won in worlds if won],
            "win_ratio": [len(won) / own.sum() for won in worlds],
        }
        assert scores.undecided[placement] == len(open_rows)
        for name, possible in figures.items():
            bounds = getattr(scores, name)[:, placement]
            assert bounds == pytest.approx([min(possible), max(possible)])


@pytest.mark.parametrize("seed", range(5))
def test_best_ratios_agree_with_trying_each_one(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(fixed_ratio, "PLACEMENTS_AT_ONCE", 2)
    rng = np.random.default_rng(seed)
    frame = pl.DataFrame(  # round numbers, so that many bids tie with a price or a floor
        {
            "placement": rng.integers(5, size=400),
            "value": rng.choice([0, 1, 3, 10, 70, 100_000], 400),
            "floor": rng.choice([0, 0, 0.7, 2.1], 400),
            "min_to_win": rng.integers(0, 50, 400) / 10,
        }
    )
    with read_logs([saved(tmp_path / "log.csv", frame)]) as log:
        auctions, best = next(log.batches()), best_ratios(log)
    surplus = np.zeros((5, len(RATIOS)))
    for at, ratio in enumerate(RATIOS):
        bids = ratio_bids(auctions, ratio)
        gains = np.where(judge(auctions, bids)[0], auctions["value"] - bids, 0)
        surplus[:, at] = np.bincount(auctions["placement"], gains)
    assert best.surplus == pytest.approx(surplus.sum(axis=0))
    assert best.overall == RATIOS[surplus.sum(axis=0).argmax()]
    assert best.by_placement.tolist() == RATIOS[surplus.argmax(axis=1)].tolist()
