"""The learner, the hourly roll and table reloads, and what they do to bids meanwhile."""

import os
import time

import numpy as np

from benchmarks.load import pace, post, saturate
from benchmarks.rig import OTHER_CORE, SERVER_CORE, megabytes, pin, play, show, timed
from bidshade.inprocess import InProcessShader
from bidshade.serving.catalog import Catalog
from bidshade.state.members import LEARNERS
from bidshade.state.transaction import Transaction
from tests.support.machine import wait_for

SLICES_A_SECOND = 20
STEADY_SECONDS = 30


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
    with rig.learner() as process, InProcessShader(**rig.settings) as shader:
        rig.settle()
        for pid in others:
            pin(pid, SERVER_CORE)
        for share in (1, 0.5):
            achieved, delays = _steady(rig, shader, share * rate)
            show(
                f"learner at {share:.0%} load: bids with notices",
                achieved,
                "/s",
                rate,
                "full /shade rate",
            )
            early, late = np.array_split(delays, 2)
            show("  notice to served table, worst in first half", early.max(), "s")
            show("  notice to served table, worst in second half", late.max(), "s")
            rig.settle()
        show("learner process, peak", megabytes(process.process.pid), "MB")
        for pid in others:
            pin(pid, OTHER_CORE)


def _steady(rig, shader, rate):
    """Hold a rate, and time how long a new placement's first notice takes to give it a table."""
    slices = [rig.traffic.draw(int(rate / SLICES_A_SECOND)) for _ in range(10 * SLICES_A_SECOND)]
    desk, probes, delays = shader.replica.shader.desk_of(None), {}, []
    began, number, total = time.monotonic(), 0, STEADY_SECONDS * SLICES_A_SECOND
    while number < total or (probes and number < 3 * total):
        time.sleep(max(0, began + number / SLICES_A_SECOND - time.monotonic()))
        play(shader, slices[number % len(slices)])
        if number < total and number % 5 == 0:
            name = f"probe-{began}-{number}"
            play(shader, [(name, 2.0, 1.0)])
            probes[name] = time.monotonic()
        for name in [name for name in probes if name in desk.book]:
            delays.append(time.monotonic() - probes.pop(name))
        number += 1
    achieved = number * len(slices[0]) / (time.monotonic() - began)
    return achieved, np.array(delays + [np.inf] * len(probes))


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

    def p99(seconds, during=lambda: (0, np.inf)):
        times, latencies = pace(service.settings["port"], requests, rate, seconds)
        start, end = during()
        return 1000 * np.percentile(latencies[(start <= times) & (times <= end)], 99)

    with rig.server() as service:
        with rig.learner() as process:
            os.sched_setscheduler(process.process.pid, *idle)
            rig.settle()
            quiet = p99(15)
            show(f"p99 at {rate:,.0f} requests a second", quiet, "ms")
            rig.settle()
        with rig.learner(period=_next_period(rig)) as process:
            os.sched_setscheduler(process.process.pid, *idle)
            wait_for(lambda: rig.store.members(LEARNERS))
            rolling = p99(15, lambda: (0, _wait_for_roll(rig)))
            show("p99 during a roll", rolling, "ms", quiet, "quiet")
            rig.settle()
        with rig.learner() as process:
            os.sched_setscheduler(process.process.pid, *idle)
            rig.settle()
            _break_feeds(rig)
            reloading = p99(max(1, rig.placements / 50_000))
            show("p99 during a full reload", reloading, "ms", quiet, "quiet")
            rig.settle()


def _next_period(rig):
    rig.settings["period"] -= 1000
    return rig.settings["period"]


def _wait_for_roll(rig):
    period = int(time.time() // rig.settings["period"])
    wait_for(lambda: all(shard.period >= period for shard in rig.summaries()), 300)
    return time.time()


def _break_feeds(rig):
    """A commit that leaves no trail makes every server load the shard again."""
    for shard in range(rig.settings["shards"]):
        wait_for(lambda shard=shard: Transaction.begin(rig.store, shard).commit())
