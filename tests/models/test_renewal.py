"""A table is built again only when the served one has fallen behind."""

import numpy as np
import pytest

from bidshade.core.learner import GOOD_TABLE, HONEST, UNCHANGED, Feedback
from tests.models.test_adaptive import EMPTY, LEARNER, NONE, auctions, learn, rates

SERVED = np.array([GOOD_TABLE])
CROWDED = LEARNER.update([None], auctions(500), EMPTY, 0).pooled * 1e6  # keeps a placement thin
POOLS = pytest.mark.parametrize("pool", [EMPTY, CROWDED], ids=["busy", "thin"])


def seasoned(pool):
    return learn(*np.split(auctions(4000), 8), pool=pool)


def step(state, outcomes, pool, now=0.0, feedback=HONEST):
    outcomes["time"] = now
    update = LEARNER.update([state], outcomes, pool, now, feedback, SERVED)
    return update.states[0], update.tables[0]


@POOLS
def test_a_steady_market_gets_few_tables_and_they_stay_true(pool):
    (state, served), sent = seasoned(pool), 0
    for seed in range(1, 201):
        state, table = step(state, auctions(5, seed), pool)
        served, sent = table or served, sent + bool(table)
        if seed % 20 == 0:
            assert rates(served) == pytest.approx(rates(learn(NONE, state=state)[1]), abs=0.03)
    assert sent <= 10


@POOLS
def test_a_shock_is_published_at_once(pool):
    state, served = seasoned(pool)
    for seed in range(1, 9):
        dearer = np.random.default_rng(100 + seed).lognormal(np.log(3), 0.5, 20)
        state, table = step(state, auctions(20, seed, prices=dearer), pool)
        served = table or served
        assert rates(served) == pytest.approx(rates(learn(NONE, state=state)[1]), abs=0.12)
    assert rates(served)[1] < 0.25  # it was a half


@POOLS
def test_so_is_a_ceiling(pool):
    state, before = seasoned(pool)
    _, table = step(state, auctions(1, seed=1), pool, feedback=Feedback(ceiling=0.9))
    assert table
    assert rates(table)[2] < rates(before)[2] - 0.04


@POOLS
def test_a_roll_alone_changes_no_table(pool):
    state, _ = seasoned(pool)
    rolled, table = step(state, NONE, pool, now=3600)
    assert rolled != state
    assert table == UNCHANGED


def test_a_busy_table_explores_anew_every_half_minute():
    state, _ = seasoned(EMPTY)
    assert step(state, auctions(40, seed=1), EMPTY, now=29)[1] == UNCHANGED
    assert step(state, auctions(40, seed=1), EMPTY, now=30)[1]
