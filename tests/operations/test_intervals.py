import numpy as np
import pytest
from scipy import stats

from bidshade.core.records import BUCKETS
from bidshade.operations.intervals import ratio_of

RUNS = 1000


def two_groups(rng, keys, skew=0.0, share=0.5, spread=0.5, effect=1.0):
    """Each key has its own price, and traffic by Zipf's law."""
    wins = np.arange(1.0, keys + 1) ** -skew
    treated = rng.random(keys) < share
    spend = wins * rng.lognormal(0, spread, keys) * np.where(treated, effect, 1)
    cell = treated * BUCKETS + rng.integers(0, BUCKETS, keys)
    top, bottom = (np.bincount(cell, x, 2 * BUCKETS).reshape(2, -1) for x in (spend, wins))
    return [ratio_of(top[side], bottom[side], bottom[side]) for side in (0, 1)]


@pytest.mark.parametrize(
    ("traffic", "least", "most"),
    [
        ({"keys": 2000}, 0.03, 0.07),
        ({"keys": 2000, "share": 0.1}, 0.03, 0.07),
        ({"keys": 40}, 0.03, 0.07),
        ({"keys": 2000, "skew": 1.0}, 0.02, 0.07),
        ({"keys": 2000, "skew": 1.3, "share": 0.1}, 0.01, 0.07),
        ({"keys": 2000, "spread": 1.5}, 0.03, 0.07),
        ({"keys": 2000, "spread": 1.5, "share": 0.1}, 0.03, 0.09),
    ],
)
def test_equal_groups_differ_about_as_often_as_the_level_says(rng, traffic, least, most):
    pairs = (two_groups(rng, **traffic) for _ in range(RUNS))
    alarms = np.mean([test.against(control, 0.95).p_value < 0.05 for control, test in pairs])
    assert least <= alarms <= most


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_a_planted_effect_is_found_and_covered(rng, level):
    mean, covered, found = np.exp(0.5**2 / 2), [], 0
    for _ in range(RUNS):
        control, test = two_groups(rng, 2000, effect=0.87)
        contrast = test.against(control, level)
        truths = [(contrast.change, -0.13), (contrast.difference, -0.13 * mean)]
        truths.append((control.interval(level), mean))
        covered.append([interval.low <= truth <= interval.high for interval, truth in truths])
        found += contrast.change.high < 0
        assert (contrast.p_value < 1 - level) == (
            not contrast.change.low <= 0 <= contrast.change.high
        )
    assert np.mean(covered, axis=0) == pytest.approx([level] * 3, abs=0.03)
    assert found > 0.99 * RUNS


def test_with_equal_buckets_a_difference_is_welchs(rng):
    first, second, ones = rng.normal(0, 1, BUCKETS), rng.normal(-0.5, 3, BUCKETS), np.ones(BUCKETS)
    contrast = ratio_of(second, ones, ones).against(ratio_of(first, ones, ones), 0.9)
    welch = stats.ttest_ind(second, first, equal_var=False)
    assert contrast.p_value == pytest.approx(welch.pvalue)
    bounds = contrast.difference.low, contrast.difference.high
    assert bounds == pytest.approx(tuple(welch.confidence_interval(0.9)))


def test_too_little_data_gives_no_interval_rather_than_a_narrow_one():
    ones, few = np.ones(BUCKETS), (np.arange(BUCKETS) < 4) * 1.0
    assert ratio_of(ones, 0 * ones, ones) is None
    for ratio in (ratio_of(few, ones, few), ratio_of(0 * ones, ones, 0 * ones)):
        assert ratio.interval(0.95).low is None
        assert ratio.against(ratio_of(ones, ones, ones), 0.95).p_value is None


@pytest.mark.parametrize("scale", [1e-30, 1.0, 1e20])
def test_one_bucket_that_dwarfs_the_rest_gives_finite_bounds(rng, scale):
    bottom = np.append(1e18, np.ones(BUCKETS - 1))
    ratio = ratio_of(scale * bottom * rng.lognormal(0, 1, BUCKETS), bottom, bottom)
    interval = ratio.interval(0.9999)
    assert 0 <= interval.low < interval.estimate < interval.high < np.inf
