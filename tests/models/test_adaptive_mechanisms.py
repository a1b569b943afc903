"""A case that fails without it, for each mechanism that the contract and equations leave out."""

import numpy as np
import pytest
from scipy.special import ndtr

from bidshade.core.learner import OUTCOME, Feedback
from bidshade.core.prior import STARTING_TABLE
from bidshade.core.table import best_bid, curve
from bidshade.models.adaptive import blocks, drift, pool, priors
from bidshade.models.adaptive.observe import observe
from bidshade.models.adaptive.posterior import LEVEL, SLOPE, STEP, THIN
from bidshade.models.adaptive.sequence import FRESH
from tests.models.test_adaptive import EMPTY, LEARNER, TRUTH, auctions, learn, rates
from tests.models.test_adaptive_equations import TRAITS, outcome, posterior


def learn_with(feedback, batches, state=None):
    for batch in batches:
        update = LEARNER.update([state], batch, EMPTY, 0.0, feedback)
        state = update.states[0]
    return state, update.tables[0]


def tied_to_value(count, price_of, spread=0.4):
    """Bids range widely around the prices, which `price_of` draws for the values."""
    rng, outcomes = np.random.default_rng(0), auctions(count)
    outcomes["value"] = rng.lognormal(1, spread, count)
    outcomes["bid"] = price_of(rng, outcomes["value"]) * rng.lognormal(0, 0.4, count)
    outcomes["won"] = outcomes["bid"] >= price_of(rng, outcomes["value"])
    return np.split(outcomes, 20)


def median_price(table, value):
    learned = curve(table, value)
    return np.interp(0.5, learned.win_rates, learned.prices)


def regret_at_one_value(deviation, batches, size, seed):
    """The table's own bids, for a value of 3 and prices around 1."""
    rng, state, table, surplus = np.random.default_rng(seed), None, STARTING_TABLE, []

    def expected(bid):
        return (3 - bid) * ndtr(np.log(bid) / deviation)

    for _ in range(batches):
        batch = np.zeros(size, OUTCOME)
        batch["bid"] = [best_bid(table, 3, 0, 0, 3, luck)[0] for luck in rng.random(size)]
        batch["won"] = batch["bid"] >= rng.lognormal(0, deviation, size)
        batch["value"], batch["weight"], batch["price"] = 3, 1, np.nan
        state, table = learn(batch, state=state)
        surplus.append(expected(batch["bid"]).mean())
    return 1 - np.mean(surplus[batches // 2 :]) / expected(np.linspace(0.1, 3, 999)).max()


def test_old_outcomes_fade_between_rolls():
    broad = np.random.default_rng(9).lognormal(0, 1.5, 1000)
    errors = [
        rates(learn(auctions(1000, seed + 1, prices=broad), *np.split(auctions(4000, seed), 8))[1])
        - TRUTH
        for seed in range(4)
    ]
    assert np.abs(errors).max(1).mean() < 0.045


def test_after_a_long_pause_the_level_is_learned_anew():
    state, _ = learn(*np.split(auctions(8000), 8))
    dearer = auctions(40, 1, prices=np.random.default_rng(5).lognormal(np.log(1.6), 0.5, 40))
    at_once = rates(learn(dearer, state=state)[1])[1]
    dearer["time"] = 7 * 86_400
    assert rates(learn(dearer, state=state)[1])[1] < at_once - 0.08


def test_what_was_learned_before_a_ceiling_was_known_is_largely_forgotten():
    outcomes = auctions(8000)
    outcomes["won"] &= np.random.default_rng(9).random(len(outcomes)) < 0.4
    *before, after = np.split(outcomes, 8)
    _, table = learn_with(Feedback(ceiling=0.4), [after], learn(*before)[0])
    assert np.abs(rates(table) / 0.4 - TRUTH).max() < 0.1


def test_what_false_prices_taught_is_largely_forgotten():
    misled, honest = auctions(6000, price_on=[True]), auctions(1000, 1)
    misled["price"], honest["time"] = misled["price"] / 3, 1
    _, table = learn_with(Feedback(misled_until=0), [honest], learn(*np.split(misled, 6))[0])
    assert np.abs(rates(table) - TRUTH).max() < 0.2


@pytest.mark.parametrize(
    ("level", "doubt", "taught"), [(-4, 0.3**2, False), (-4, 0, True), (-2, 0.3**2, True)]
)
def test_a_doubtful_shift_teaches_the_slope_little_where_wins_are_rare(level, doubt, taught):
    post = posterior()
    post["covariance"][:THIN, :THIN], post["shift_doubt"] = 0.01 * np.eye(THIN), doubt
    post["mean"][LEVEL] = level
    before = post["mean"].copy()
    observe(post, outcome(1.0, True, shift=-1.0), FRESH, 1.0)
    moved = post["mean"] - before
    assert moved[SLOPE] / moved[LEVEL] == pytest.approx(float(taught), abs=0.25)


def test_two_crowds_of_bidders_that_follow_the_value_keep_their_shape():
    def price_of(rng, value):
        return value * rng.choice([0.15, 0.6], len(value)) * rng.lognormal(0, 0.15, len(value))

    learned = curve(learn(*tied_to_value(20_000, price_of, 1.0))[1], 3.0)
    assert learned.win_rate(3 * 0.4) - learned.win_rate(3 * 0.22) < 0.1


def test_the_tie_to_value_may_bend_among_usual_values():
    def price_of(rng, value):
        return np.minimum(value, np.e) / 3 * rng.lognormal(0, 0.3, len(value))

    _, table = learn(*tied_to_value(20_000, price_of, 0.8))
    errors = [median_price(table, value) / min(value, np.e) * 3 for value in (1, np.e, 7)]
    assert np.abs(np.log(errors)).max() < 0.12


def test_prices_are_not_expected_to_follow_a_value_far_beyond_those_seen():
    batches = tied_to_value(2000, lambda rng, value: value / 3 * rng.lognormal(0, 0.3, len(value)))
    assert median_price(learn(*batches)[1], 150) / 50 < 0.55


def test_floors_that_foretell_nothing_do_not_move_a_spike():
    rng = np.random.default_rng(1)
    prices = np.where(rng.random(4000) < 0.3, 1.25, rng.lognormal(0, 0.5, 4000))
    outcomes = auctions(4000, price_on=[True, False], prices=prices)
    outcomes["floor"] = rng.uniform(0, 0.1, len(outcomes))
    _, table = learn(*np.split(outcomes, 8))
    assert best_bid(table, 2.7, 0.09, 0, 2.7, 0.1)[0] == 1.25


def test_a_thin_placement_with_one_value_explores():
    assert np.mean([regret_at_one_value(0.12, 20, 9, seed) for seed in range(20)]) < 0.05


def test_a_busy_placement_with_one_value_explores():
    assert np.mean([regret_at_one_value(0.12, 60, 100, seed) for seed in range(30)]) < 0.01


def grown(steps):
    post = posterior()
    blocks.grow(post)
    for step, height in steps.items():
        post["mean"][STEP + step] = height
    return post


def test_a_rise_is_more_readily_believed_than_a_fall():
    post = grown({10: 0.04, 20: -0.04})
    before = post["variance"].copy()
    blocks.weigh_blocks(post)
    rise, fall = post["variance"][[STEP + 10, STEP + 20]] / before[[STEP + 10, STEP + 20]]
    assert rise / fall > 1.2


def test_a_step_that_would_make_higher_bids_win_less_is_pulled_back():
    post = grown({10: -1.0})
    post["covariance"][STEP + 10, STEP + 10] = 1e-6
    blocks.weigh_blocks(post)
    assert post["mean"][STEP + 10] > -0.7


@pytest.mark.parametrize(("error", "faster"), [(0.02, True), (0.0, False)])
def test_the_level_moves_faster_while_errors_keep_one_sign(error, faster):
    post = posterior()
    post["volatility"] = 0.03**2
    for number in range(3000):
        drift.watch(post, error + 0.5 * (-1) ** number, 0.25, 0.4, 0.0)
    assert post["volatility"] > 1.2 * 0.03**2 if faster else post["volatility"] < 0.8 * 0.03**2


def test_after_a_shock_the_level_is_expected_to_move_again():
    post = posterior()
    post["volatility"] = 0.03**2
    for _ in range(40):
        drift.watch(post, 0.5, 0.25, 0.4, 0.0)
    assert post["volatility"] > 1.5 * 0.03**2


def pooled_by(count, level):
    post, pooled = posterior(), np.zeros(pool.POOL_SIZE)
    priors.start(post, TRAITS)
    post["count"], post["covariance"] = count, post["covariance"] / 10
    post["mean"][0] += level
    priors.teach(post, 1.0, pooled)
    return pooled


def test_a_placement_with_few_outcomes_moves_its_exchange_less():
    moved = [pool.population(pooled_by(count, -2))[pool.PRICE, pool.MEAN] for count in (5, 500)]
    assert moved[0] < moved[1] - 0.2


def test_one_absurd_placement_does_not_rule_its_exchange():
    usual = 20 * pooled_by(500, 0)
    found = [pool.population(usual + pooled_by(500, level)) for level in (0, -60)]
    assert abs(found[1] - found[0])[pool.PRICE, pool.MEAN] < 0.3


def test_prices_rise_less_than_values_from_one_placement_to_the_next():
    pooled = np.zeros(pool.POOL_SIZE)
    for log_value in np.linspace(-2, 2, 50):
        pool.note_trait(pooled, pool.PRICE, log_value, -0.6 * log_value, 0.01, 0.9, 1.0)
    assert pool.usual_price(pool.population(pooled), 1.5, 100) == pytest.approx(-0.9, abs=0.1)
