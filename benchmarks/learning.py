"""The learner, the hourly roll and table reloads, and what they do to bids meanwhile."""

import gc
import os
import time

import numpy as np

from benchmarks.load import pace, post, saturate
from benchmarks.rig import OTHER_CORE, SERVER_CORE, megabytes, pin, play, show, timed
from bidshade.inprocess import InProcessShader
from bidshade.learning.worker import Worker
from bidshade.serving.catalog import Catalog
from bidshade.settings import Settings
from bidshade.state.members import LEARNERS
from bidshade.state.transaction import Transaction
from tests.support.machine import wait_for

SLICES_A_SECOND = 20
STEADY_SECONDS = 24


def full_rate(rig):
    """Single /shade calls a second on one core, with nothing else running."""
    with rig.server() as service:
        rate = saturate(
            service.settings["port"], [post("/shade", a) for a in rig.traffic.asks(50_000)]
        )
    with rig.learner():
        rig.settle()
    return rate


def learner(rig):
    """One core makes bids and a notice for each, and runs Redis. The learner has the other."""
    rate = full_rate(rig)
    others = [os.getpid(), *([rig.redis.process.pid] if rig.redis else [])]
    with rig.learner() as process:
        rig.settle()
        for pid in others:
            pin(pid, SERVER_CORE)
        # That core can't also fetch tables at the full rate, so there it follows an idle learner.
        for share, follows in ((1, "bayesmab"), (0.5, "adaptive")):
            with InProcessShader(**rig.settings, learner=follows) as shader:
                achieved, lags, delays = _steady(rig, shader, share * rate, probing=share < 1)
            show(f"learner at {share:.0%} load", achieved, "/s", rate, "full /shade rate")
            for half, some in zip(("first", "second"), np.array_split(lags, 2), strict=True):
                show(f"  its worst lag in the {half} half", some.max(), "s")
            if delays:
                show("  notice to served table, at worst", max(delays), "s")
            rig.settle()
        show("learner process, peak", megabytes(process.process.pid), "MB")
        for pid in others:
            pin(pid, OTHER_CORE)


def _steady(rig, shader, rate, probing):
    """Hold a rate. A probe is a new placement's first notice, timed until it has a table."""
    slices = [rig.traffic.draw(int(rate / SLICES_A_SECOND)) for _ in range(10 * SLICES_A_SECOND)]
    gc.freeze()
    desk, probes, lags, delays = shader.replica.shader.desk_of(None), {}, [], []
    began, number, total = time.monotonic(), 0, STEADY_SECONDS * SLICES_A_SECOND
    while number < total or (probes and number < 2 * total):
        time.sleep(max(0, began + number / SLICES_A_SECOND - time.monotonic()))
        play(shader, slices[number % len(slices)])
        number += 1
        if number % SLICES_A_SECOND == 0 and number > 2 * SLICES_A_SECOND:
            lags.append(time.time() - min(shard.time for shard in rig.summaries()))
        if probing and number < total and number % 5 == 0:
            name = f"probe-{began}-{number}"
            play(shader, [(name, 2.0, 1.0)])
            probes[name] = time.monotonic()
        for name in [name for name in probes if name in desk.book]:
            delays.append(time.monotonic() - probes.pop(name))
    achieved = number * len(slices[0]) / (time.monotonic() - began)
    return achieved, np.array(lags), delays + [np.inf] * len(probes)


def reload(rig):
    def read_only():
        for shard in range(rig.settings["shards"]):
            _, cursor = rig.store.scan(shard, "tables:adaptive", None, 1000)
            while cursor:
                _, cursor = rig.store.scan(shard, "tables:adaptive", cursor, 1000)

    def load():
        shards = rig.settings["shards"]
        catalog = Catalog(rig.store, "adaptive", shards)
        catalog.refresh(rig.store.revisions(range(shards)))

    show("loading every table", timed(load, 3), "s", timed(read_only, 3), "only reading them")
    show("store", rig.store.size() / 1e6, "MB")


def roll(rig):
    """Shortening the period makes a roll due."""
    with rig.learner(period=_next_period(rig)) as process:
        wait_for(lambda: rig.store.members(LEARNERS))
        show("hourly roll", timed(lambda: _wait_for_roll(rig)), "s")
        show("learner process, peak", megabytes(process.process.pid), "MB")


def latency(rig):
    """The learner and Redis share the load generator's core, so they run only when it is idle."""
    rate = full_rate(rig) / 2
    requests = [post("/shade", ask) for ask in rig.traffic.asks(100_000)]
    idle = os.SCHED_IDLE, os.sched_param(0)
    if rig.redis:
        os.sched_setscheduler(rig.redis.process.pid, *idle)

    busy_seconds = min(max(1, rig.placements / 10_000), 10)  # a server takes at least this long

    def p99(seconds):
        return 1000 * np.percentile(pace(service.settings["port"], requests, rate, seconds), 99)

    with rig.server() as service:
        with rig.learner() as process:
            os.sched_setscheduler(process.process.pid, *idle)
            rig.settle()
            p99(1)  # the first requests after start-up are not the quiet ones
            quiet = p99(10)
            show(f"p99 at {rate:,.0f} requests a second", quiet, "ms")
            rig.settle()
        with rig.learner(period=_next_period(rig)) as process:
            os.sched_setscheduler(process.process.pid, *idle)
            wait_for(lambda: rig.store.members(LEARNERS))
            show("p99 during a roll", p99(busy_seconds), "ms", quiet, "quiet")
            _wait_for_roll(rig)
            rig.settle()
        with rig.learner() as process:
            os.sched_setscheduler(process.process.pid, *idle)
            rig.settle()
            _break_feeds(rig)
            show("p99 during a full reload", p99(busy_seconds), "ms", quiet, "quiet")
            rig.settle()


def _next_period(rig):
    rig.settings["period"] -= 1000
    return rig.settings["period"]


def _wait_for_roll(rig):
    period = int(time.time() // rig.settings["period"])
    wait_for(lambda: all(shard.period >= period for shard in rig.summaries()), 300)


def _break_feeds(rig):
    """A commit that leaves no trail makes every server load the shard again."""
    for shard in range(rig.settings["shards"]):
        wait_for(lambda shard=shard: Transaction.begin(rig.store, shard).commit())


def ledger(rig):
    """The store's growth over a million bids, once their window has passed."""
    worker = Worker(rig.store, Settings(**rig.settings))
    with InProcessShader(**rig.settings) as shader:

        def growth(priced):
            before = rig.store.size()
            for _ in range(20):
                auctions, floor = rig.traffic.draw(50_000), 0.01 if priced else None
                bids = [(shader.shade(name, v, floor=floor), price) for name, v, price in auctions]
                shader.feedback(
                    {"ticket": one.ticket, "won": one.bid >= price}
                    | ({"min_to_win": price, "bid": one.bid} if priced else {})
                    for one, price in bids
                )
                shader.replica.flush()
                worker.cycle()
            time.sleep(rig.settings["notice_window"] + 1)
            while worker.cycle():
                pass
            return (rig.store.size() - before) / 1e6

        growth(priced=False)  # the first million also makes the busy placements' tables grow
        show("ledger, a bid with an outcome", growth(priced=False), "bytes")
        show("ledger, with floor, price and changed bid", growth(priced=True), "bytes")
    worker.leave()
