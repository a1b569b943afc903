"""Each bid is counted once, whatever its notices do."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bidshade.core.records import exchange_id
from bidshade.core.schemas import BadInput, Impression, Notice
from bidshade.learner.train import Trainer
from bidshade.state.entries import Entry, encode_entry
from bidshade.state.transaction import Transaction
from tests.support.local import Local, all_of, auction

WIN, LOSS, VOID = (1, 1, 0, 0), (1, 0, 1, 0), (1, 0, 0, 1)


@pytest.fixture
def service():
    with Local(learner="bayesmab") as service:
        yield service


@pytest.fixture
def taught(monkeypatch):
    """The net weight of each distinct outcome that the learners were given."""
    net, train = Counter(), Trainer.train

    def watch(self, exchange, own, placements, outcomes, *more):
        for one in outcomes:
            net[bool(one["won"]), round(float(one["bid"]), 5), str(one["price"])] += one["weight"]
        train(self, exchange, own, placements, outcomes, *more)

    monkeypatch.setattr(Trainer, "train", watch)
    return net


@pytest.mark.parametrize(
    ("notices", "counts", "case"),
    [
        ([{"won": True}, {"won": True}], WIN, "duplicate"),
        ([{"loss_reason": 102}, {"won": True}], WIN, "conflict"),
        ([{"loss_reason": 0}], WIN, None),
        ([{"loss_reason": 100}], LOSS, None),
        ([{"loss_reason": "102"}], LOSS, None),
        ([{"loss_reason": 203}], VOID, None),
        ([{"loss_reason": 1010}], VOID, None),
        ([{"sent": False}], VOID, None),
        ([{"loss_reason": 102}, {"loss_reason": 203}], VOID, "conflict"),
        ([{"loss_reason": 203}, {"loss_reason": 102}], VOID, "conflict"),
        ([{"won": True, "loss_reason": 203}], WIN, "conflict"),
        ([{"won": False, "loss_reason": 203}], VOID, "conflict"),
        ([{"won": False, "loss_reason": 0}], WIN, "conflict"),
        ([{"won": True, "min_to_win": 19.4}], WIN, "impossible_price"),
        ([{"won": False, "min_to_win": 0.001}], LOSS, "impossible_price"),
        ([{"won": True, "min_to_win": "AUDIT"}], (1, 0, 0, 0), None),
        ([{"loss_reason": "AUDIT"}], (1, 0, 0, 0), None),
        ([{"loss_reason": "${AUCTION_LOSS}"}], (1, 0, 0, 0), None),
    ],
)
def test_notices_give_their_right_answer(service, notices, counts, case):
    [ticket] = service.tickets()
    for notice in notices:
        service.tell(ticket, **notice)
    assert service.counts() == counts
    for name in ("duplicate", "conflict", "impossible_price"):
        assert service.case(name) == (name == case)


@pytest.mark.parametrize(
    ("given", "learned"),
    [(0, "0.0"), (0.5, "0.5"), ("0.5", "0.5"), (19.4, "nan"), ("NaN", "nan"), (True, "nan")],
)
def test_only_a_possible_price_is_learned(service, taught, given, learned):
    for at, ticket in enumerate(service.tickets(40, own_bid=2.0)):  # these earn trust
        service.tell(ticket, won=True, min_to_win=0.3 + 0.04 * at)
    service.advance()
    taught.clear()
    [ticket] = service.tickets(own_bid=2.0)
    service.tell(ticket, won=True, min_to_win=given)
    service.advance()
    assert taught == {(True, 2.0, learned): 1}


def test_silence_is_a_loss_after_the_window_until_a_win_reverses_it(service):
    [ticket] = service.tickets()
    service.advance(59)
    assert service.counts() == (1, 0, 0, 0)
    service.advance(1)
    assert service.counts() == LOSS
    service.advance(10_740)
    service.tell(ticket, won=True)
    assert service.counts() == WIN
    assert (service.case("silent_loss"), service.case("late_win")) == (1, 1)
    service.advance(1)
    with pytest.raises(BadInput, match="horizon"):
        service.tell(ticket, won=True)


def test_each_exchange_has_its_own_window_and_horizon():
    timing = {"ctv": {"notice_window": 1800, "horizon": 20_000}}
    with Local(learner="bayesmab", exchanges=timing) as service:
        [web], [video] = service.tickets(), service.tickets(exchange="ctv")
        service.advance(1799)
        assert (service.counts(), service.counts(exchange="ctv")) == (LOSS, (1, 0, 0, 0))
        service.advance(18_000)
        service.tell(video, won=True)
        assert service.counts(exchange="ctv") == WIN
        with pytest.raises(BadInput, match="horizon"):
            service.tell(web, won=True)


def test_a_win_may_come_before_its_bid(service):
    [ticket] = service.tickets()
    service.tell(ticket, won=True)
    service.worker.cycle()
    service.advance(120)
    assert service.counts() == WIN
    assert (service.case("notice_before_bid"), service.taught()) == (1, 1)


def test_a_win_whose_bid_was_lost_with_its_server_is_counted_but_not_learned(service):
    [ticket] = service.tickets()
    list(service.serving.shader.exchange_of(None).take_parts())
    service.tell(ticket, won=True)
    service.advance(120)
    assert (service.counts(), service.taught()) == (WIN, 0)


def test_alike_impressions_have_their_own_tickets(service):
    first, second = service.tickets(2, own_bid=2.0)
    service.tell(first, won=True)
    service.advance(60)
    assert first != second
    assert service.counts() == (2, 1, 1, 0)


def test_bids_appended_twice_count_once(service):
    service.tickets(300)
    [(shard, part)] = service.serving.shader.exchange_of(None).take_parts()
    for wait in (0, 0, 100, 20_000, 0):
        service.store.append({shard: encode_entry(Entry(service.now, [part]))})
        service.advance(wait)
    assert service.counts() == (300, 0, 300, 0)


NOTICES = st.fixed_dictionaries(
    {},
    optional={
        "won": st.booleans(),
        "loss_reason": st.sampled_from([0, 100, 102, 203, ""]),
        "min_to_win": st.sampled_from([0, 1.0, 1.5, 2.5, 3.0, "junk"]),
        "bid": st.sampled_from([1.2, 2.8]),
        "sent": st.booleans(),
    },
).filter(lambda notice: notice.keys() & {"won", "loss_reason"})


@settings(max_examples=60)
@given(st.lists(NOTICES, min_size=1, max_size=4), st.randoms(use_true_random=False))
def test_any_order_and_repetition_gives_the_same_counts_and_outcomes(taught, notices, rng):
    def play(sequence, waits):
        taught.clear()
        with Local(learner="bayesmab") as service:
            [ticket], others = service.tickets(own_bid=2.0), service.tickets(20, "other", own_bid=1)
            service.feedback([Notice(other, won=True) for other in others])
            for notice, wait in zip(sequence, waits, strict=False):
                if wait is not None:
                    service.advance(wait)
                service.tell(ticket, **notice)
            service.advance(3000)
            net = {outcome: weight for outcome, weight in taught.items() if weight}
            return service.counts(), pytest.approx(service.total("spend")), net

    shuffled = notices + rng.choices(notices, k=3)
    rng.shuffle(shuffled)
    waits = rng.choices([None, 0, 30, 90, 700], k=len(shuffled))
    counts, spend, net = play(shuffled, waits)
    assert (counts, spend.expected, net) == play(notices, [None] * len(notices))
    assert counts[0] == sum(counts[1:]) == 1


def test_counts_match_a_plain_tally_over_many_pages_shards_and_hours():
    rng, tally, late = np.random.default_rng(0), Counter(), []
    with Local(learner="bayesmab", shards=3) as service:
        for _ in range(12):
            service.feedback(late)
            late = []
            for name in "abcde":
                for notice in all_of(auction(service, rng, 150, name)):
                    tally[name, notice.won] += 1
                    late += [notice] * int(rng.integers(1, 3))
            service.advance(float(rng.choice([5, 500, 2000])))
        service.feedback(late)
        for name in "abcde":
            assert service.counts(name) == (1800, tally[name, True], tally[name, False], 0)


def test_marks_are_small_and_then_forgotten(service):
    def ledger_bytes():
        spaces = [s for s in service.store.spaces(0) if s.startswith(("marks", "waiting"))]
        pages = (page for space in spaces for page in Transaction(service.store, 0).pages(space))
        return sum(len(key) + len(record) for page in pages for key, record in page.items())

    tickets = service.tickets(5000, floor=0.5)
    service.feedback([Notice(one, won=True, min_to_win=0.7, bid=3.0) for one in tickets])
    service.advance(60)
    assert 5000 < ledger_bytes() < 32 * 5000
    service.advance(4 * 3600)
    assert ledger_bytes() == 0


def test_past_the_caps_bids_come_from_the_prior():
    with Local(learner="bayesmab", max_placements=3, max_exchanges=2, shards=2) as service:
        for exchange in range(8):
            asks = [Impression(placement, 4.0, exchange=exchange) for placement in range(2)]
            answers = service.shade(asks)
            assert all(0 < answer.bid <= 4 for answer in answers)
            service.feedback([Notice(answer.ticket, won=True) for answer in answers])
            service.advance()
        assert service.serving.view.summaries.placements() == 3
        assert service.serving.view.summaries.exchange_ids() == {exchange_id("0"), exchange_id("1")}
        assert len(service.serving.shader.exchanges) <= 4
