"""Each alert fires on the real fault that it names, and none fires without one."""

import random
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Event
from types import SimpleNamespace

import httpx
import pytest

from bidshade.inprocess import InProcessShader
from tests.support.fleet import Fleet
from tests.support.machine import tool, wait_for
from tests.support.prometheus import alert_rules, prometheus

EXCHANGE = 'main "one"\n'
PLACEMENTS, MOST_PLACEMENTS, MOST_EXCHANGES = 8, 100, 10
FAULTS = []


class Market:
    """Each round bids on every placement, and sends the notices that `tell` makes."""

    def __init__(self, replica):
        self.replica, self.tell = replica, self.truth
        self._rng = random.Random(0)

    def truth(self, placement, bid):
        return {"won": bid >= self._rng.lognormvariate(0.6, 0.5)}

    def round(self, exchange=EXCHANGE, placements=PLACEMENTS):
        asks = [
            {"exchange": exchange, "placement": n % placements, "value": 4}
            for n in range(max(placements, 48))
        ]
        notices = [
            {"ticket": answer["ticket"]} | told
            for ask, answer in zip(asks, self.replica.shade(asks), strict=True)
            if (told := self.tell(ask["placement"], answer["bid"]))
        ]
        self.replica.feedback(notices)


@contextmanager
def repeating(job):
    stop = Event()

    def repeat():
        while not stop.wait(0.05):
            with suppress(httpx.HTTPError, OSError):
                job()

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(repeat)
        try:
            yield
        finally:
            stop.set()
        running.result()


@contextmanager
def stopped(process):
    process.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.process.send_signal(signal.SIGCONT)


def fault(*alerts):
    """The function begins the fault, yields, and ends it."""

    def register(function):
        FAULTS.append(({f"Bidshade{alert}" for alert in alerts}, contextmanager(function)))

    return register


@fault("RequestsRefused", "NoticesRejected", "Slow", "LearnerFaults")
def a_broken_bidder_and_a_damaged_log(site):
    def misbehave():
        site.replica.http.post("/shade", json={"placement": "p", "value": 1, "flor": 1})
        site.replica.http.post("/feedback", json=[{"ticket": "cut", "won": True}] * 20)
        site.store.append({0: b"not an entry"})
        body = b'{"placement": "p", "value": 1, "at": 2}'
        with socket.create_connection(("127.0.0.1", site.replica.settings["port"])) as slow:
            # On a kept connection, the wait for a small body would come before the handler.
            head = b"POST /shade HTTP/1.1\r\nconnection: close\r\ncontent-length: %d\r\n\r\n"
            slow.sendall(head % len(body))
            time.sleep(0.05)
            slow.sendall(body)
            slow.recv(1000)

    with repeating(misbehave):
        yield


@fault("KillSwitchOn", "WinRateOffForecast", "ImpossiblePrices", "PricesDistrusted")
def frozen_tables_in_a_changed_market_with_another_currency(site):
    site.replica.admin("POST", "/controls", json={"frozen": True, "fixed_ratio": 0.1})
    site.market.tell = lambda *_: {"won": True, "min_to_win": 19.4}
    yield
    site.replica.admin("DELETE", "/controls")


@fault("KillSwitchUnmatched")
def a_typo_in_the_kill_switch(site):
    typo = {"exchange": EXCHANGE + "x"}
    site.replica.admin("POST", "/controls", json=typo | {"fixed_ratio": 0.1})
    yield
    site.replica.admin("DELETE", "/controls", params=typo)


@fault("SettingsDiffer")
def a_bidder_that_serves_another_learner(site):
    with InProcessShader(**site.replica.settings | {"learner": "adaptive"}):
        yield


@fault("PlacementsUnheard")
def half_the_publishers_send_no_notices(site):
    site.market.tell = lambda placement, bid: placement % 2 and site.market.truth(placement, bid)
    yield


@fault("NoticesStopped")
def the_exchange_sends_no_notices(site):
    site.market.tell = lambda *_: None
    yield


@fault("Probing")
def no_notices_come_for_frozen_tables(site):
    def conditions():
        states = site.replica.admin("GET", "/exchanges")["exchanges"]
        return {trouble["condition"] for state in states for trouble in state["troubles"]}

    wait_for(lambda: "notices_missing" not in conditions())  # from the fault before
    site.replica.admin("POST", "/controls", json={"frozen": True})
    site.market.tell = lambda *_: None
    yield
    site.replica.admin("DELETE", "/controls")


@fault("Ceiling")
def an_exchange_drops_most_bids(site):
    market, rng = Market(site.replica), random.Random(1)
    market.tell = lambda *bid: rng.random() < 0.4 and market.truth(*bid)
    with repeating(lambda: market.round("thinned")):
        yield


@fault("LearnerBehind", "RollOverdue", "Stalling")
def a_hung_learner_and_a_throttled_replica(site):
    def throttle():
        with stopped(site.replica):
            time.sleep(0.1)

    with stopped(site.learner), repeating(throttle):
        yield


@fault("NearPlacementLimit", "NearExchangeLimit")
def ids_in_the_names(site):
    for number in range(MOST_EXCHANGES):
        site.market.round(f"exchange-{number}", MOST_PLACEMENTS // MOST_EXCHANGES)
    yield


@fault("StoreLostData")
def redis_is_emptied(site):
    site.redis.call("FLUSHALL")
    yield


@fault("StoreFailing", "TablesStale", "NoticesNotStored", "BidsDropped")
def redis_dies_under_heavy_traffic(site):
    site.redis.kill()
    flood = b"[%b]" % b",".join([b'{"placement": 0, "value": 4}'] * 10_000)
    for _ in range(100):
        if not site.replica.metric("dropped_bids_total"):
            site.replica.http.post("/shade", content=flood).raise_for_status()
    with repeating(lambda: site.replica.http.post("/shade", content=flood)):
        yield


@fault("Down")
def the_replica_dies(site):
    site.replica.kill()
    yield


def test_every_alert_has_a_fault():
    covered = [alert for alerts, _ in FAULTS for alert in alerts]
    assert sorted(covered) == sorted(rule["alert"] for rule in alert_rules())


@pytest.mark.slow
def test_each_fault_fires_its_alerts(tmp_path, subtests):
    tool("prometheus")
    limits = {"max_placements": MOST_PLACEMENTS, "max_exchanges": MOST_EXCHANGES}
    with Fleet(tmp_path, learner="bayesmab", notice_window=1, period=2, **limits) as fleet:
        site = SimpleNamespace(redis=fleet.use_redis(), store=fleet.store(), learner=fleet.learn())
        site.replica = fleet.serve()
        site.market = Market(site.replica)
        server = fleet.enter_context(prometheus(tmp_path, [site.replica]))
        fleet.enter_context(repeating(site.market.round))
        wait_for(lambda: site.replica.metric("tables") == PLACEMENTS, seconds=300)
        wait_for(lambda: server.query("rate(bidshade_wins_total[3s]) > 0"))
        # On a busy machine a replica does stall, so that one alert may rightly fire.
        wait_for(lambda: server.firing().keys() <= {"BidshadeStalling"})
        for alerts, happening in FAULTS:
            with subtests.test(happening.__name__):
                wait_for(
                    lambda alerts=alerts: (
                        not (alerts - {"BidshadeStalling"}) & server.firing().keys()
                    )
                )
                with happening(site):
                    expect(server, alerts)
                site.market.tell = site.market.truth


def expect(server, alerts):
    fired = {}
    try:
        wait_for(lambda: fired.update(server.firing()) or alerts <= fired.keys(), seconds=60)
    except AssertionError:
        pytest.fail(f"{alerts - fired.keys()} never fired; {set(fired)} did")
    for alert in alerts:
        summary = fired[alert]["annotations"]["summary"]
        assert summary.isprintable()
        assert "<" not in summary  # how Prometheus shows a broken template
