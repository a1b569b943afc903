"""The tests of silence, of a ceiling and of prices, each against a plain calculation."""

import math

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import expit, logit

from bidshade.core import trials
from bidshade.core.learner import OUTCOME
from bidshade.ledger import ceiling, price_trust, silence
from bidshade.ledger.delays import WinDelays


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("rate", "unstated"), [(0.02, 1), (0.5, 1), (0.3, 0.4), (0.9, 0.1)])
def test_equation_1_is_the_log_odds_of_a_silence(rate, unstated):
    silent_if_sound = (1 - rate) * unstated
    silent_if_wins_go_astray = silent_if_sound + rate
    assert silence.surprise_of(np.array([rate]), np.array([unstated])) == pytest.approx(
        math.log(silent_if_wins_go_astray / silent_if_sound)
    )


def test_one_silent_bid_is_never_enough():
    assert silence.surprise_of(np.ones(1), np.zeros(1)) < silence.SURPRISE_LIMIT


def test_runs_are_those_of_a_plain_loop_however_they_are_batched(rng):
    count, limit = 3000, 3.0
    of, amount = rng.integers(0, 5, count), rng.random(count)
    won, probe = rng.random(count) < 0.08, rng.random(count) < 0.4
    surprise, credit, believed = np.zeros(5), np.zeros(5), []
    for at, added, win, is_probe in zip(of, amount, won, probe, strict=True):
        believed.append(surprise[at] < limit or credit[at] > 0)
        surprise[at] = 0 if win and not is_probe else surprise[at] + added
        credit[at] = silence.CREDIT * is_probe if win else credit[at] - is_probe
    runs = silence.Runs(np.zeros(5), np.zeros(5))
    batches = np.split(np.arange(count), [0, 1, 2, 9, 40, 2000])
    found = [silence.follow_runs(runs, of[b], won[b], probe[b], amount[b], limit) for b in batches]
    assert np.concatenate(found).tolist() == believed
    assert 0.2 < np.mean(believed) < 0.9
    assert np.array(runs) == pytest.approx(np.array([surprise, credit]))


def graded(rng, reaching, forecasts=(0.02, 0.95), stated=0.0, count=6000):
    rate = rng.uniform(*forecasts, count)
    reached = rng.random(count) < reaching
    won = reached & (rng.random(count) < rate)
    stated_loss = reached & ~won & (rng.random(count) < stated)
    return ceiling.count_grades(rate, 1.0 * won, stated_loss, 1.0)


def test_a_bid_is_counted_in_the_nearest_grade_with_the_ceiling_divided_out():
    rates, wins = np.array([0.25, 0.25, 0.25, 0.05, 0.0]), np.array([1.25, 0, 0, 0, 0])
    counts = ceiling.count_grades(rates, wins, np.arange(5) == 3, 0.5)
    even, low = (np.abs(ceiling.LOG_ODDS - logit(share)).argmin() for share in (0.5, 0.1))
    assert counts[:, even].tolist() == [1.25, 0, 1.75]
    assert counts[:, low].tolist() == [0, 1, 0]
    assert counts[:, 0].tolist() == [0, 0, 1]
    assert counts.sum() == 5


@pytest.mark.parametrize("at", [0, 3, 6])
def test_equation_2_is_fitted_as_a_general_optimiser_fits_it(rng, at):
    counts, c = graded(rng, 0.45, stated=0.5, count=1000), ceiling.CEILINGS[at]

    def misfit(fitted):
        a, b, h = fitted
        wins = expit(a + b * ceiling.LOG_ODDS)
        won, stated = c * wins, c * expit(h) * (1 - wins)
        chances = np.array([won, stated, 1 - won - stated]) + 1e-4
        prior = (a / 3) ** 2 + ((b - 1) / 0.5) ** 2 + (h / 5) ** 2
        return prior / 2 - np.sum(counts * np.log(chances))

    best = -optimize.minimize(misfit, [0, 1, 0], method="Nelder-Mead").fun
    assert ceiling.log_likelihoods(counts)[at] == pytest.approx(best, abs=0.05)


def test_a_ceiling_is_suspected_where_there_is_one_and_not_in_a_dear_market(rng):
    assert ceiling.suspect_ceiling(graded(rng, 0.4), 1.0, 0) == pytest.approx(0.4, rel=0.2)
    assert ceiling.suspect_ceiling(graded(rng, 1.0), 0.4, 0) == 1
    assert ceiling.suspect_ceiling(graded(rng, 1.0, forecasts=(0.002, 0.1)), 1.0, 0) == 1


def test_a_suspicion_that_the_counts_cannot_settle_waits_for_the_probes(rng):
    counts = graded(rng, 1.0, forecasts=(0.002, 0.1))
    assert [ceiling.suspect_ceiling(counts, 0.4, odds) for odds in (0, -4)] == [0.4, 1]


@pytest.mark.parametrize(
    ("raised", "otherwise"), [(0.1, 0.4 * 1.4), (0.5, stats.norm.cdf(stats.norm.ppf(0.4) + 0.9))]
)
def test_probes_confirm_a_ceiling_by_their_binomial_odds(raised, otherwise):
    found = set()
    for wins in range(101):
        fits = stats.binom.logpmf(wins, 100, [0.4, otherwise, 0.4 / 1.4**2])
        odds = fits[0] - max(fits[1:])
        expected = 0.4 if odds > 3 else 0.3 if odds > -3 else 1
        assert ceiling.probe_odds(0.4, 100, wins, 100 * raised) == pytest.approx(odds)
        assert ceiling.confirm_ceiling(0.4, 0.3, odds, 100, 30) == expected
        found.add(expected)
    assert len(found) == 3


def test_a_ceilings_probes_thin_out():
    assert [ceiling.probe_share(made) for made in (0, 40, 80)] == [0.1, 0.1, 0.1 / 8]


def test_the_share_of_wins_that_come_in_time(rng):
    delays, seconds = WinDelays(), rng.exponential(900, 4000).astype(np.int64)
    assert delays.share_within(60) == 1
    delays.add(seconds)
    assert 0.7 <= delays.share_within(delays.usual) == np.mean(seconds <= delays.usual) < 0.8
    assert delays.share_within(86_400) == 1


def test_the_ledger_and_the_shader_agree_on_an_audits_step(rng):
    bids = rng.uniform(0.01, 4, 500)
    steps = [trials.audit_step(4, bid) for bid in bids]
    assert price_trust.audit_steps(np.full(500, 4), bids).tolist() == steps
    assert set(steps) == {1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2}


def outcomes_near_the_best_bid(rng, count=2000, scale=1.0):
    outcomes = np.zeros(count, OUTCOME)
    outcomes["value"], outcomes["bid"] = 4, scale * rng.uniform(1.85, 1.99, count)
    outcomes["price"], outcomes["weight"] = 1.5 * rng.lognormal(0, 0.4, count), 1
    outcomes["won"] = outcomes["bid"] >= outcomes["price"]
    return outcomes


@pytest.mark.parametrize(
    ("reported", "passed"),
    [
        (lambda o: o["price"], [True, True]),
        (lambda o: np.where(o["won"], 0, o["price"]), [False, True]),
        (lambda o: np.maximum(o["bid"], o["price"]), [False, True]),
        (lambda o: np.where(o["won"], o["price"], o["price"] * 1e6), [True, False]),
    ],
)
def test_prices_that_always_give_one_answer_fail_on_their_own_side(rng, reported, passed):
    outcomes = outcomes_near_the_best_bid(rng)
    outcomes["price"] = reported(outcomes)
    verdict = price_trust.PriceCheck().judge(outcomes, np.ones(len(outcomes), bool))
    assert verdict.passed.tolist() == (~verdict.failed).tolist() == passed
    assert verdict.usable.tolist() == [passed[0 if won else 1] for won in outcomes["won"]]


def test_a_few_prices_neither_pass_nor_fail(rng):
    verdict = price_trust.PriceCheck().judge(outcomes_near_the_best_bid(rng, 5), np.ones(5, bool))
    assert not np.any([*verdict.passed, *verdict.failed, *verdict.usable])


@pytest.mark.parametrize("side", [0, 1])
def test_audits_are_summed_as_a_plain_loop_sums_them(rng, side):
    outcomes, audit = outcomes_near_the_best_bid(rng, 300), rng.random(300) < 0.2
    outcomes["price"][rng.random(300) < 0.3] = np.nan
    sums = np.zeros(7)
    for one, audited in zip(outcomes, audit, strict=True):
        other = one["bid"] * (1.5 if side else 0.5)
        if audited:
            sums[:2] += 1, one["won"]
        elif one["won"] == bool(side):  # the other bid would have had the same outcome
            sums[2:4] += 1, one["won"]
        else:
            sums[2:] += 1, 0, 1, one["price"] >= 0, one["price"] <= other
    assert price_trust.audit_sums(side, audit, ~audit, outcomes).tolist() == sums.tolist()


def test_audits_refute_prices_that_imply_other_wins_and_thin_out():
    def judged(audit_wins):
        # Of 1,000 controls 800 won, and half of those that have a price imply a lower win too.
        side = [250, audit_wins, 1000, 0, 800, 400, 200]
        refuted, shares = price_trust.judge_audits(np.array([side], float))
        return refuted[0], shares[0]

    allowed = 0.15 * 100 + 3 * math.sqrt(100 * (1 - 100 / 252) + 1)
    assert judged(100) == (False, pytest.approx(0.05 / (100 / 30) ** 2))
    assert [judged(100 - allowed + edge)[0] for edge in (0.1, -0.1)] == [False, True]
    assert judged(200)[0]


def test_a_ceiling_is_as_high_as_its_probes_have_won():
    assert ceiling.confirm_ceiling(0.26, 1.0, 5, 100, 34) == pytest.approx(0.39, abs=0.01)
