"""The learner, its ledger, the hourly roll and loading tables."""

import gc
import os
import time
from concurrent.futures import ProcessPoolExecutor
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from benchmarks.rig import OTHER_CORE, SERVER_CORE, megabytes, pin, play, show, timed
from bidshade.inprocess import InProcessShader
from bidshade.learner.posteriors import LEAST_OUTCOMES
from bidshade.learner.worker import Worker
from bidshade.serving.fetch_rate import fetch_everything
from bidshade.serving.table_cache import TableCache
from bidshade.settings import Settings
from bidshade.state.members import LEARNERS
from bidshade.state.shared import store_of
from tests.support.machine import wait_for
from tests.support.service import serving

SLICES_A_SECOND = 20
STEADY_SECONDS = 24


def learner(rig):
    """One core makes bids and a notice for each, and runs Redis. The learner has the other."""
    rate = rig.full_rate()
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
    """Hold a rate. A probe is a new placement's first notices, timed until it has a table."""
    slices = [rig.traffic.draw(int(rate / SLICES_A_SECOND)) for _ in range(10 * SLICES_A_SECOND)]
    gc.freeze()
    exchange, probes, lags, delays = shader.serving.shader.exchange_of(None), {}, [], []
    began, number, total = time.monotonic(), 0, STEADY_SECONDS * SLICES_A_SECOND
    while number < total or (probes and number < 2 * total):
        time.sleep(max(0, began + number / SLICES_A_SECOND - time.monotonic()))
        play(shader, slices[number % len(slices)])
        number += 1
        if number % SLICES_A_SECOND == 0 and number > 2 * SLICES_A_SECOND:
            lags.append(time.time() - min(shard.time for shard in rig.summaries()))
        if probing and number < total and number % 5 == 0:
            name = f"probe-{began}-{number}"
            play(shader, [(name, 2.0, 1.0)] * LEAST_OUTCOMES)
            probes[name] = time.monotonic()
        for name in [name for name in probes if name in exchange.tables]:
            delays.append(time.monotonic() - probes.pop(name))
    achieved = number * len(slices[0]) / (time.monotonic() - began)
    return achieved, np.array(lags), delays + [np.inf] * len(probes)


def first_start(rig):
    """As in a new install, with nothing compiled."""
    with TemporaryDirectory() as empty, patch.dict(os.environ, NUMBA_CACHE_DIR=empty):
        began = time.perf_counter()
        with serving(rig.folder, **rig.settings) as service:
            service.shade(rig.traffic.asks(1))
            show("first start, until the first bid", time.perf_counter() - began, "s")
            wait_for(lambda: rig.store.members(LEARNERS), 300)
            show("first start, until it learns", time.perf_counter() - began, "s")
            service.stop()


def _read_tables(store, shards):
    for shard in range(shards):
        _, cursor = store.scan(shard, "tables:adaptive", None, 1000)
        while cursor:
            _, cursor = store.scan(shard, "tables:adaptive", cursor, 1000)


def _load_tables(store, shards):
    cache = TableCache(store, "adaptive", shards)
    cache.follow(store.revisions(range(shards)))
    fetch_everything(cache)
    return cache


def _seconds_of(job, settings):
    store, kept = store_of(Settings(**settings)), []
    store.revisions([0])  # connects
    return timed(lambda: kept.append(job(store, settings["shards"])))  # freeing is not loading


def reload(rig):
    """Each time in a new process, as a replica does it, with no freed memory to reuse."""
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
        loading, reading = (
            np.median([fresh.submit(_seconds_of, job, rig.settings).result() for _ in range(5)])
            for job in (_load_tables, _read_tables)
        )
    show("loading every table", 1000 * loading, "ms", 1000 * reading, "only reading them")
    show("store", rig.store.size() / 1e6, "MB")


def roll(rig):
    """No server runs, so Redis has that core."""
    stores = [rig.redis.process.pid] if rig.redis else []
    for pid in stores:
        pin(pid, SERVER_CORE)
    with rig.rolling_learner() as process:
        show("hourly roll", timed(lambda: wait_for(rig.has_rolled, 300)), "s")
        show("learner process, peak", megabytes(process.process.pid), "MB")
    for pid in stores:
        pin(pid, OTHER_CORE)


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
                shader.serving.sync.flush()
                worker.cycle()
            time.sleep(rig.settings["notice_window"] + 1)
            while worker.cycle():
                pass
            return (rig.store.size() - before) / 1e6

        growth(priced=False)  # the first million also makes the busy placements' tables grow
        show("ledger, a bid with an outcome", growth(priced=False), "bytes")
        show("ledger, with floor, price and changed bid", growth(priced=True), "bytes")
    worker.leave()
