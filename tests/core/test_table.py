import random
from collections import Counter

import numpy as np
import pytest

from bidshade.core.packing import pack_tables
from bidshade.core.prior import STARTING_TABLE
from bidshade.core.table import best_bid, curve, is_whole, win_rate_of
from bidshade.core.ticks import round_up

EXTREMES = [5e-324, 1e-310, 1e-300, 1e-30, 1e-6, 0.3, 1.0, 1e6, 1e12]


def any_table(rng, unit, jitter=0.0):
    """With repeated prices, flat and falling win rates, tilts and floor ties."""
    bands, rows, points = rng.integers(1, [4, 4, 24])
    prices = np.sort(rng.lognormal(0, 1, (1, bands, points)).round(1) + 0.1) * unit
    rates = rng.random((1, bands, rows, points)).round(1)
    if rng.random() < 0.7:
        rates.sort()
    return pack_tables(
        prices,
        rates,
        np.zeros_like(prices),
        edges=np.sort(rng.lognormal(1, 1, (1, bands - 1))) * unit,
        anchors=rng.lognormal(1, 1, (1, bands)) * unit,
        tilts=rng.choice([0, 0.4, 1], (1, bands)),
        jitter=jitter,
        floor_units=unit,
        floor_ties=rng.choice([0, 0, 0.6, -0.3]),
    )[0]


def simple_table(prices, rates, **options):
    prices, rates = np.array([[prices]], float), np.array([[rates]], float)
    rates = rates.reshape(1, 1, -1, prices.size)
    return pack_tables(prices, rates, np.zeros_like(prices), **options)[0]


def every_candidate(table, value, floor, tick, worth, row):
    """Each legal bid with its surplus, the slow way."""
    learned = curve(table, value, floor)
    prices, rates = learned.prices, learned.rows[row]
    if prices[0] > value:
        return []
    on_tick = (lambda price: round_up(price, tick)) if tick else float
    found = [(on_tick(p), r) for p, r in zip(prices.tolist(), rates, strict=True) if p >= floor]
    if floor:
        lowest = on_tick(floor)
        found.append((lowest, np.interp(lowest, np.append(0, prices), np.append(0, rates))))
    return [(bid, rate * (worth - bid)) for bid, rate in found if bid <= value]


@pytest.mark.parametrize("unit", [1e-200, 1e-6, 1.0, 1e9])
def test_algorithm_2_agrees_with_a_brute_force_argmax(unit):
    rng = np.random.default_rng(1)
    answered = 0
    for _ in range(400):
        table = any_table(rng, unit)
        for _ in range(8):
            value = rng.lognormal(1, 1) * unit
            floor = float(rng.choice([0, rng.uniform(0, 1.1) * value, value]))
            tick = [0.0, 0.01 * unit, 0.37 * unit][rng.integers(3)]
            worth, luck = value * float(rng.choice([1, 1, 0.3, 1.5, 6])), rng.random()
            row = int(luck * len(curve(table, value).rows))
            candidates = every_candidate(table, value, floor, tick, worth, row)
            choice = best_bid(table, value, floor, tick, worth, luck)
            # No learner's win rate falls. If one did, a loss would be least at a higher price.
            rising = (np.diff(curve(table, value).rows[row]) >= 0).all()
            assert (choice is None) == (not candidates)
            if choice:
                answered += 1
                chosen = max(surplus for bid, surplus in candidates if bid == choice[0])
                most = max(surplus for _, surplus in candidates)
                assert chosen >= most - 1e-12 * worth or (most < 0 and not rising)
    assert answered > 1500


def test_every_bid_is_legal_at_any_scale():
    rng, pick = np.random.default_rng(2), random.Random(2)
    tables = [any_table(rng, unit, 3.0) for unit in (1e-300, 1e-30, 1.0, 1e11) for _ in range(25)]
    answered = 0
    for _ in range(30_000):
        table = pick.choice([STARTING_TABLE, pick.choice(tables)])
        value = pick.choice(EXTREMES) * pick.choice([1, 1, pick.uniform(0.6, 1)])
        floor = pick.choice([0.0, value, value * pick.random(), pick.choice(EXTREMES)])
        tick = pick.choice([0.0, value / 7, pick.choice(EXTREMES)])
        if choice := best_bid(table, value, floor, tick, value, pick.random()):
            answered += 1
            bid, win_rate = choice
            assert floor <= bid <= value
            assert bid > 0
            assert 0 <= win_rate <= 1 + 1e-12
            assert not tick or tick < 1e-15 or round_up(bid, tick) == bid
        assert 0 <= curve(table, value, floor).win_rate(value) <= 1 + 1e-12
    assert answered > 10_000


def test_luck_picks_the_row_but_the_win_rate_is_the_means():
    table = simple_table([1, 2], [[0.5, 0.6], [0.1, 0.9]])
    assert best_bid(table, 4, 0, 0, 4, 0.2) == (1, 0.5)
    assert best_bid(table, 4, 0, 0, 4, 0.7) == (2, 0.6)


def test_jitter_moves_a_bid_evenly_and_no_further_than_it_says():
    table = simple_table(range(1, 10), np.arange(1, 10) / 10, jitter=1.0)
    bids = Counter(best_bid(table, 10, 0, 0, 10, (n + 0.5) / 100)[0] for n in range(100))
    assert bids == {4: 25, 5: 50, 6: 25}


def test_only_the_exchanges_own_floor_raises_the_expected_price():
    table = simple_table([2, 4], [0.9, 1], floor_units=1.0, floor_ties=1.0)
    assert best_bid(table, 10, 1, 0, 10, 0) == (4, 0.9)
    assert best_bid(table, 10, 0, 0, 10, 0, lowest=1) == (2, 0.9)


def test_a_cut_or_foreign_table_is_not_whole():
    assert is_whole(STARTING_TABLE)
    for broken in (b"", STARTING_TABLE[:-8], STARTING_TABLE + bytes(8), b"\4" + STARTING_TABLE[1:]):
        assert not is_whole(broken)


def test_any_bids_win_rate_is_read_off_the_mean_curve():
    rng = np.random.default_rng(2)
    for _ in range(500):
        table, value = any_table(rng, 1.0, jitter=3.0), rng.lognormal(1, 1)
        floor, bid = np.sort(rng.random(2) * value * [rng.integers(2), 1]).tolist()
        expected = curve(table, value, floor).win_rate(bid)
        assert win_rate_of(table, value, floor, bid) == pytest.approx(expected)
