import numpy as np
import pytest

from bidshade.core.packing import pack_tables
from bidshade.core.table import best_bid
from bidshade.offline.paper.days import generated_days
from bidshade.offline.paper.protocol import Fold, Result, algorithm2, folds


def test_folds_roll_a_day_at_a_time_and_score_only_the_test_days_wins():
    days = generated_days(0, days=5, auctions=100).placements[0][1]
    rolled = list(folds(days, rounds=60))
    assert len(rolled) == 3
    for first, fold in enumerate(rolled):
        assert (fold.prior == days[first]).all()
        assert (fold.training == days[first + 1][:60]).all()
        wins = days[first + 2][days[first + 2]["won"]]
        assert list(zip(fold.values, fold.prices, strict=True)) == sorted(
            wins[["value", "high"]].tolist()
        )
        assert fold.checkpoints.tolist() == list(range(3, 61, 3))


def test_metrics_worked_by_hand():
    fold = Fold(None, None, values=np.array([5.0, 8, 10, 12]), prices=np.array([2.0, 4, 9, 1]))
    assert fold.score(np.array([2.0, 6, 8, np.nan])).tolist() == [5, 4, 0.5]
    assert fold.score(np.zeros(4)) == pytest.approx([0, np.nan, 0], nan_ok=True)


def test_the_deviation_is_between_trials_and_not_between_days():
    scores = np.array([[1.0, 3.0], [101.0, 103.0]])[:, :, None, None]
    result = Result.of(scores)
    assert (result.mean.item(), result.deviation.item()) == pytest.approx((52, 2**0.5))
    assert Result.of(scores[:, :1]).deviation.item() == 0
    assert np.isnan(Result.of(np.nan * scores).mean.item())


@pytest.mark.parametrize("seed", range(20))
def test_algorithm2_gives_the_services_bids(seed):
    rng = np.random.default_rng(seed)
    prices, rates = np.sort(rng.uniform(1, 10, seed + 1)), rng.random(seed + 1).round(1)
    rates = np.sort(rates) if seed % 2 else rates
    values = rng.uniform(0, 30, 200)
    (table,) = pack_tables(prices[None, None], rates[None, None, None], rates[None, None])
    served = [(best_bid(table, value, 0, 0, value, 0) or [np.nan])[0] for value in values]
    np.testing.assert_array_equal(algorithm2(prices, rates, values), served)
