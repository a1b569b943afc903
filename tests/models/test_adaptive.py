"""The learner's contract, and what it infers from outcomes whose truth is known."""

import numpy as np
import pytest
from scipy.special import ndtr

from bidshade.core.learner import OUTCOME
from bidshade.core.options import LearnerOptions
from bidshade.core.table import best_bid, curve, is_whole
from bidshade.errors import NewerFormat
from bidshade.models.adaptive import Adaptive, sequence

LEARNER = Adaptive(LearnerOptions())
EMPTY = np.zeros(LEARNER.pool_size)
NONE = np.empty(0, OUTCOME)
BIDS = np.array([0.6, 1.0, 1.6])
TRUTH = ndtr(np.log(BIDS) / 0.5)


def auctions(count, seed=0, unit=1.0, price_on=(), placements=1, prices=None):
    """Log-normal prices around `unit`, and bids that range widely."""
    rng = np.random.default_rng(seed)
    price = unit * (rng.lognormal(0, 0.5, count) if prices is None else prices)
    outcomes = np.zeros(count, OUTCOME)
    outcomes["placement"] = np.arange(count) * placements // count
    outcomes["value"] = unit * rng.lognormal(1, 0.4, count)
    outcomes["bid"] = outcomes["value"] * rng.uniform(0.1, 0.8, count)
    outcomes["won"], outcomes["weight"] = outcomes["bid"] >= price, 1
    outcomes["price"] = np.where(np.isin(outcomes["won"], price_on), price, np.nan)
    return outcomes


def learn(*batches, state=None, pool=EMPTY, now=0.0):
    for batch in batches:
        update = LEARNER.update([state], batch, pool, now)
        state = update.states[0]
    return state, update.tables[0]


def rates(table, unit=1.0):
    return np.array([curve(table, 3 * unit).win_rate(bid * unit) for bid in BIDS])


@pytest.mark.parametrize("unit", [1e-25, 0.002, 1.0, 1e10])
def test_it_finds_the_curve_from_wins_and_losses_at_any_scale(unit):
    _, table = learn(*np.split(auctions(8000, unit=unit), 8))
    assert rates(table, unit) == pytest.approx(TRUTH, abs=0.04)


@pytest.mark.parametrize("price_on", [[True], [False], [True, False]])
def test_prices_for_one_outcome_only_bias_nothing(price_on):
    _, table = learn(*np.split(auctions(8000, price_on=price_on), 8))
    assert rates(table) == pytest.approx(TRUTH, abs=0.03)


def test_threads_change_no_result():
    batches = [auctions(9000, seed, price_on=[True], placements=60) for seed in range(2)]
    for batch in batches:  # the first few are busy
        batch["placement"] = batch["placement"] ** 2 // 60
    results = []
    for learner in (LEARNER, Adaptive(LearnerOptions(), threads=3)):
        first = learner.update([None] * 59, batches[0], EMPTY, 0.0)
        states = [state or None for state in first.states]
        last = learner.update(states, batches[1], first.pooled, 0.0)
        results.append((last.states, last.tables, last.pooled.tolist(), last.readings.tolist()))
    assert results[0] == results[1]
    assert len({len(state) for state in results[0][0] if state}) == 2


def test_prices_teach_about_bids_that_were_never_made():
    outcomes = auctions(3000, price_on=[True, False])
    outcomes["bid"], outcomes["won"] = outcomes["value"] + 50, True
    _, table = learn(*np.split(outcomes, 10))
    assert rates(table) == pytest.approx(TRUTH, abs=0.05)


def test_it_bids_a_reported_spike_exactly():
    rng = np.random.default_rng(1)
    prices = np.where(rng.random(4000) < 0.3, 1.2345678, rng.lognormal(0, 0.5, 4000))
    _, table = learn(*np.split(auctions(4000, price_on=[True, False], prices=prices), 8))
    assert {best_bid(table, 2.7, 0, 0, 2.7, luck)[0] for luck in (0.1, 0.5, 0.9)} == {1.2345678}


def test_a_price_at_the_floor_means_at_most_the_floor():
    outcomes = auctions(4000, price_on=[True, False])
    outcomes["floor"] = np.minimum(0.8, outcomes["bid"])
    outcomes["price"] = np.maximum(outcomes["price"], outcomes["floor"])
    learned = curve(learn(*np.split(outcomes, 8))[1], 3.0, 0.8)
    assert [learned.win_rate(bid) for bid in BIDS[1:]] == pytest.approx(TRUTH[1:], abs=0.04)


def test_the_order_of_arrival_within_a_batch_does_not_matter():
    batches = np.split(auctions(8000), 8)
    _, table = learn(*(batch[np.argsort(batch["won"])] for batch in batches))
    assert rates(table) == pytest.approx(TRUTH, abs=0.04)


def test_wins_and_losses_in_separate_bursts_are_no_shock():
    state, _ = learn(*np.split(auctions(4000), 4))
    bursts = [b[b["won"] == won] for b in np.split(auctions(2000, 1), 20) for won in (True, False)]
    assert rates(learn(*bursts, state=state)[1]) == pytest.approx(TRUTH, abs=0.06)


def test_a_shock_is_followed_within_a_few_hundred_outcomes():
    state, _ = learn(*np.split(auctions(20_000), 10))
    dearer = auctions(400, 1, prices=np.random.default_rng(5).lognormal(np.log(1.6), 0.5, 400))
    _, table = learn(*np.split(dearer, 80), state=state)
    assert rates(table)[2] == pytest.approx(0.5, abs=0.1)


def test_late_wins_are_not_left_as_losses():
    state = None
    for batch in np.split(auctions(12_000), 24):
        late = np.flatnonzero(batch["won"])[::4]
        first = batch.copy()
        first["won"][late] = False
        corrections = np.concatenate([first[late], batch[late]])
        corrections["weight"][: len(late)] = -1
        state, table = learn(first, corrections, state=state)
    assert rates(table) == pytest.approx(TRUTH, abs=0.04)


def test_voided_losses_are_taken_back():
    state, _ = learn(auctions(150))
    false = auctions(40, 1)
    false["won"] = False
    state, misled = learn(false, state=state)
    false["weight"] = -1
    errors = [abs(rates(table) - TRUTH).max() for table in (misled, learn(false, state=state)[1])]
    assert errors[1] < errors[0] / 2


def test_reversals_pair_up_with_their_replacements_among_identical_auctions():
    outcomes = np.zeros(7, OUTCOME)
    outcomes["value"], outcomes["price"] = 2, [*[np.nan] * 5, 3, np.nan]
    outcomes["bid"] = [1, 1, 1.5, 1.2, 1, 1.5, 1]
    outcomes["weight"] = [-1, 1, -1, -1, 1, 1, 1]
    outcomes["won"] = [0, 0, 0, 0, 1, 0, 0]
    gone, fresh = sequence.NOTHING_NEW, sequence.FRESH
    expected = [
        gone,
        fresh,
        gone,
        sequence.TAKEN_BACK,
        sequence.LATE_WIN,
        sequence.LATE_PRICE,
        fresh,
    ]
    assert sequence.classify(outcomes).tolist() == expected


def test_a_new_placement_starts_from_its_exchange():
    cheap = np.random.default_rng(3).lognormal(np.log(0.5), 0.5, 6000)
    pool = LEARNER.update([None] * 60, auctions(6000, placements=60, prices=cheap), EMPTY, 0).pooled
    assert LEARNER.prior(EMPTY) is None
    for table in (LEARNER.prior(pool), learn(auctions(1, prices=cheap[:1]), pool=pool)[1]):
        assert curve(table, 3.0).win_rate(0.5) == pytest.approx(0.5, abs=0.12)
    assert curve(learn(auctions(1, prices=cheap[:1]))[1], 3.0).win_rate(0.5) < 0.35


def test_placements_are_fitted_alike_alone_or_together():
    outcomes = auctions(1200, placements=1200)
    together = LEARNER.update([None] * 1200, outcomes, EMPTY, 0)
    last = outcomes[-1:].copy()
    last["placement"] = 0
    assert learn(last) == (together.states[-1], together.tables[-1])


@pytest.mark.parametrize("count", [40, 2000])
def test_rolls_happen_once_and_catch_up(count):
    state, table = learn(*np.split(auctions(count), 4))
    assert learn(NONE, state=state, now=3599.0) == (state, table)
    rolled, _ = learn(NONE, state=state, now=3600.0)
    assert rolled != state
    assert learn(NONE, state=rolled, now=7199.0)[0] == rolled
    assert learn(NONE, state=rolled, now=0.0)[0] == rolled
    doubts = [
        curve(learn(NONE, state=state, now=hours * 3600.0)[1], 3.0).deviations.max()
        for hours in (0, 30, 10_000)
    ]
    assert doubts[0] < doubts[1] < doubts[2]


def test_only_traffic_earns_a_large_state_and_idleness_loses_it():
    batches = np.split(auctions(1000), 4)
    state, table = learn(*batches)
    assert 2048 < len(table) <= 24 * 1024
    crowded = LEARNER.update([None], batches[0], EMPTY, 0).pooled * 1e5
    idle, _ = learn(NONE, state=state, now=3600.0 * 240)
    assert learn(NONE, state=idle, now=3600.0 * 240)[0] == idle
    demoted = learn(NONE, state=idle, now=3600.0 * 241)
    for thin_state, thin_table in (learn(*batches, pool=crowded), demoted):
        assert len(thin_state) < 1024
        assert len(thin_table) < 1100


def test_bad_states_are_refused():
    state, _ = learn(auctions(10))
    with pytest.raises(NewerFormat):
        learn(NONE, state=b"\3" + state[1:] + b"more")
    for broken in (b"junk", state[:-8], b"\0" + state[1:], state[:-8] + b"\xff" * 8):
        with pytest.raises(ValueError, match="corrupt"):
            learn(NONE, state=broken)


def test_a_failed_fit_never_becomes_a_table():
    outcomes = auctions(10)
    outcomes["bid"][3] = np.nan
    with pytest.raises(ValueError, match="fit failed"):
        learn(outcomes)


def hostile(rng, unit, now):
    count = int(rng.choice([1, 5, 60, 400]))
    outcomes = np.zeros(count, OUTCOME)
    value = unit * rng.lognormal(rng.choice([0, 0, 8]), rng.choice([0, 0.5, 6]), count)
    outcomes["value"] = np.clip(value, 1e-30, 1e12)
    share = rng.uniform(1e-6, 1, rng.choice([1, count])) ** rng.choice([0, 1, 5])
    outcomes["bid"] = np.maximum(outcomes["value"] * share, 1e-30)
    outcomes["floor"] = outcomes["bid"] * rng.choice([0, 0, 0.5, 1])
    price = unit * rng.choice([0, 0.5, 1, 1e9]) * rng.lognormal(0, rng.choice([0, 1]), count)
    outcomes["won"] = outcomes["bid"] >= price
    outcomes["price"] = price if rng.random() < 0.5 else np.nan
    outcomes["silent"] = ~outcomes["won"] & (rng.random() < 0.3)
    outcomes["weight"], outcomes["time"] = rng.choice([1, 1, 1, 1, -1]), now
    return outcomes


@pytest.mark.parametrize("seed", range(12))
def test_no_history_breaks_a_placement(seed):
    rng = np.random.default_rng(seed)
    unit, state, pool, now = 10 ** rng.uniform(-20, 10), None, EMPTY.copy(), 0.0
    for _ in range(40):
        now += rng.choice([0, 1, 600, 4000, 1e6], p=[0.3, 0.3, 0.2, 0.17, 0.03])
        update = LEARNER.update([state], hostile(rng, unit, now), pool, now)
        (state,), (table,), pool = update.states, update.tables, pool + update.pooled
        assert is_whole(table)
        learned = curve(table, unit)
        assert (learned.prices[1:] >= learned.prices[:-1]).all()
        assert ((np.diff(learned.rows) >= 0) & (learned.rows[:, 1:] <= 1)).all()
    for batch in np.split(auctions(12_000, unit=unit), 24):
        batch["time"] = now = now + 3600
        state, table = learn(batch, state=state, now=now)
    assert rates(table, unit)[1] == pytest.approx(0.5, abs=0.15)
