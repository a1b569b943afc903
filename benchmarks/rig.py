"""A filled store and the processes around it. The server has one core; all else has the other."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np
import redis

from benchmarks.load import post, saturate
from bidshade.core.schemas import Impression, Notice
from bidshade.core.store_keys import PENDING_SPACE
from bidshade.inprocess import InProcessShader
from bidshade.learner.posteriors import LEAST_OUTCOMES
from bidshade.learner.worker import Worker
from bidshade.settings import Settings
from bidshade.state.members import LEARNERS, statuses
from bidshade.state.shared import store_of
from bidshade.state.summary import Summaries
from tests.support.machine import free_port, wait_for
from tests.support.redis_servers import RedisServer
from tests.support.service import Process, serving

SERVER_CORE, OTHER_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))


def pin(pid, core):
    for thread in Path(f"/proc/{pid}/task").iterdir():
        os.sched_setaffinity(int(thread.name), {core})


def megabytes(pid):
    """The most that the process has had resident."""
    [line] = [
        line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if "HWM" in line
    ]
    return int(line.split()[1]) * 1024 / 1e6


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def timed(call, repeats=1):
    """The median of its seconds."""
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - began)
    return float(np.median(seconds))


def show(name, ours, unit, baseline=None, beside=""):
    against = "" if baseline is None else f"{ours / baseline:8.2f} × {beside} ({baseline:,.4g})"
    print(f"  {name:44} {ours:12,.{0 if ours >= 100 else 2}f} {unit:5}{against}", flush=True)


class Traffic:
    """Placements by Zipf's law, each with its own price level."""

    def __init__(self, placements):
        self.rng = np.random.default_rng(placements)
        self.names = [f"publisher-{number}.example/slot" for number in range(placements)]
        self._levels = self.rng.lognormal(0, 0.6, placements)
        self._shares = np.cumsum(1 / np.arange(1, placements + 1))

    def draw(self, count):
        return self.of(np.searchsorted(self._shares, self.rng.random(count) * self._shares[-1]))

    def of(self, placements):
        """(placement, value, price) for each."""
        levels = self._levels[placements]
        values = 2 * levels * self.rng.lognormal(0, 0.6, len(levels))
        prices = levels * self.rng.lognormal(0, 0.5, len(levels))
        names = [self.names[number] for number in placements.tolist()]
        return list(zip(names, values.tolist(), prices.tolist(), strict=True))

    def asks(self, count, **more):
        return [{"placement": name, "value": value, **more} for name, value, _ in self.draw(count)]


def play(shader, auctions):
    """Bid in each auction and report every outcome, unchecked, so that the load comes cheap."""
    serving, now = shader.serving, int(time.time())
    shade = serving.shader.shade
    answers = [(shade(Impression(name, value), now), price) for name, value, price in auctions]
    notices = [Notice(answer.ticket, answer.bid >= price) for answer, price in answers]
    serving.intake.store_now(serving.intake.reader.notice, notices)


class Rig(ExitStack):
    def __init__(self, folder, store, placements):
        super().__init__()
        self.folder, self.placements, self.traffic = Path(folder), placements, Traffic(placements)
        self.redis = self.enter_context(RedisServer(self.folder)) if store == "redis" else None
        self.settings = {"data_dir": self.folder / "data", "shards": 16, "notice_window": 2}
        # No roll falls in a measurement unless it is the one being measured.
        self.settings["period"] = 604_800
        if self.redis:
            self.settings["redis_url"] = self.redis.url
        self.store = self.enter_context(closing(store_of(Settings(**self.settings))))

    def fill(self):
        """Every placement gets a table, and the busy ones a history."""
        worker = Worker(self.store, Settings(**self.settings))
        waves = [self.traffic.of(np.arange(self.placements)) for _ in range(LEAST_OUTCOMES)]
        waves += [self.traffic.draw(self.placements // 2) for _ in range(6)]
        with InProcessShader(**self.settings) as shader:
            for wave in waves:
                play(shader, wave)
                shader.serving.sync.flush()
                while worker.cycle():
                    pass
                shader.serving.sync.refresh()
        worker.leave()

    def summaries(self):
        summaries = Summaries(self.store, self.settings["shards"])
        summaries.refresh()
        return summaries.all

    def settle(self):
        """Wait until the learner has nothing left to do."""
        shards = range(self.settings["shards"])

        def is_idle():
            reported = any(status.shards for status in statuses(self.store, LEARNERS).values())
            waiting = any(PENDING_SPACE in self.store.spaces(shard) for shard in shards)
            return reported and not waiting and not any(self.store.read(n, 1) for n in shards)

        time.sleep(0.5)  # for the server's last flush
        wait_for(is_idle, 300)
        self.let_redis_rest()

    def let_redis_rest(self):
        """A rewrite of its AOF would take half of the core that the load needs."""
        if self.redis:
            with redis.Redis(port=self.redis.port) as client:
                wait_for(lambda: not client.info("persistence")["aof_rewrite_in_progress"], 300)

    @contextmanager
    def server(self, **settings):
        with serving(self.folder, learn=False, **self.settings | settings) as service:
            pin(service.process.pid, SERVER_CORE)
            yield service

    @contextmanager
    def learner(self, **settings):
        learner = Process("learn", self.folder, **self.settings | settings).start()
        try:
            pin(learner.process.pid, OTHER_CORE)
            yield learner
            learner.stop()
        finally:
            learner.kill()

    @contextmanager
    def rolling_learner(self):
        """Shortening the period makes a roll due."""
        self.settings["period"] -= 1000
        with self.learner() as learner:
            wait_for(lambda: self.store.members(LEARNERS))
            yield learner

    def has_rolled(self):
        period = int(time.time() // self.settings["period"])
        return all(shard.period >= period for shard in self.summaries())

    def singles(self, count=100_000, **more):
        return [post("/shade", ask) for ask in self.traffic.asks(count, **more)]

    def rate(self, port, requests, *how):
        """Requests a second, starting from an idle learner."""
        self.settle()
        return saturate(port, requests, *how)

    def full_rate(self):
        """Single /shade calls a second on one core, with a learner on the other."""
        singles = self.singles()
        with self.server() as service, self.learner():
            rate = np.median([self.rate(service.settings["port"], singles) for _ in range(3)])
            self.settle()
        return rate

    @contextmanager
    def baseline(self, name):
        """Yields its port and its process id."""
        port = free_port()
        command = [
            sys.executable,
            "-m",
            "uvicorn",
            f"benchmarks.baselines:{name}",
            "--port",
            str(port),
        ]
        command += [
            "--lifespan=off",
            "--log-level=error",
            "--no-proxy-headers",
            "--no-server-header",
        ]
        env = os.environ | ({"BASELINE_REDIS_URL": self.redis.url} if self.redis else {})

        def answers():
            with suppress(httpx.TransportError):
                return httpx.get(f"http://127.0.0.1:{port}/readyz", trust_env=False)

        with subprocess.Popen(command, env=env) as process:
            try:
                wait_for(answers)
                pin(process.pid, SERVER_CORE)
                yield port, process.pid
            finally:
                process.kill()
