"""Each interface that users call, beside its baseline."""

import time
from contextlib import ExitStack
from tempfile import TemporaryDirectory

import httpx
import numpy as np

from benchmarks.fields import every_field, teach_features
from benchmarks.load import get, post, saturate
from benchmarks.rig import Rig, megabytes, show, timed
from bidshade.client import Client, Impression, Notice
from bidshade.inprocess import InProcessShader
from tests.support.openrtb import full_pair

USUAL = "usual FastAPI"
ROUNDS = 3
COUNTRIES = ["USA", "CAN", "GBR", "FRA", "DEU", "BRA"]
FEW = 1000  # placements


def batches(path, items, size):
    return [post(path, items[start : start + size]) for start in range(0, len(items), size)]


def shade(rig):
    asks = rig.traffic.asks(100_000)
    singles = rig.singles()
    with (
        rig.server() as service,
        rig.learner(),
        rig.baseline("usual") as (usual_port, _),
        rig.baseline("nothing") as (idle_port, _),
    ):
        port = service.settings["port"]
        ports = (port, usual_port, idle_port)
        rounds = [[rig.rate(each, singles) for each in ports] for _ in range(ROUNDS)]
        rate, usual, idle = np.median(rounds, axis=0)
        show("/shade", rate, "/s", usual, USUAL)
        show("/shade", rate, "/s", idle, "an app that does nothing")
        _show_batches(rig, port, asks, usual)
        if rig.redis:
            rig.settle()
            rig.redis.kill()
            stopped = np.median([saturate(port, singles) for _ in range(ROUNDS)])
            show("/shade with Redis stopped", stopped, "/s", rate, "with Redis up")
            rig.redis.start()
            time.sleep(5)
        rig.settle()


def shade_with_every_field(rig):
    asks, _ = every_field(rig.traffic, 50_000)
    with rig.server() as service, rig.learner(), rig.baseline("full") as (usual_port, _):
        teach_features(rig, service)
        port = service.settings["port"]
        loads = [
            (usual_port, asks[0]),
            (port, asks[0]),
            (port, ["placement", "value", "features"]),
            (port, ["placement", "value"]),
        ]
        loads = [
            (each, [post("/shade", {name: ask[name] for name in names}) for ask in asks])
            for each, names in loads
        ]
        rounds = [[rig.rate(*load) for load in loads] for _ in range(ROUNDS)]
        usual, rate, featured, plain = np.median(rounds, axis=0)
        show("/shade with features", featured, "/s", plain, "without")
        show("/shade with every field", rate, "/s", usual, USUAL)
        _show_batches(rig, port, asks, usual)
        rig.settle()


def _show_batches(rig, port, asks, usual):
    # wrk counts only finished requests, so few of the largest may be under way when it stops.
    for size, connections in ((10, 32), (100, 32), (10_000, 2)):
        batched = size * rig.rate(port, batches("/shade", asks, size), 3, connections)
        show(f"  in batches of {size:,}", batched, "/s", usual, USUAL)


def openrtb(rig):
    """Pairs with 2 KB of request. Every bid has features and a label, and gets notice URLs."""
    rng, pairs = rig.traffic.rng, []
    for name, value, _ in rig.traffic.draw(20_000):
        country, device = str(rng.choice(COUNTRIES)), int(rng.integers(1, 6))
        pair = full_pair(name.removesuffix("/slot"), value, country, device, floor=value / 20)
        pairs.append(post("/openrtb/default", pair))
    with (
        rig.server(notice_url="https://notices.example") as service,
        rig.learner(),
        rig.baseline("usual") as (usual_port, _),
    ):
        ports = (service.settings["port"], usual_port)
        rounds = [[rig.rate(each, pairs) for each in ports] for _ in range(ROUNDS)]
        rate, usual = np.median(rounds, axis=0)
        show("/openrtb", rate, "/s", usual, f"{USUAL}, returning the pair")
        rig.settle()


def scale(rig):
    """Beside a service with few placements. They take turns, since the machine's speed drifts."""
    if rig.placements <= FEW:
        return
    store = "redis" if rig.redis else "embedded"
    with TemporaryDirectory() as folder, Rig(folder, store, FEW) as small, ExitStack() as stack:
        small.fill()
        loads = []
        for each in (rig, small):
            stack.enter_context(each.learner())
            port = stack.enter_context(each.server()).settings["port"]
            loads.append((each, port, each.singles()))

        def rate(each, port, singles):
            answered = each.rate(port, singles, 6)  # several of the learner's longest cycles
            each.settle()
            return answered

        turns = np.array([[rate(*load) for load in loads] for _ in range(5 * ROUNDS)])
        many, few = np.median(turns, axis=0)
        show("/shade", many, "/s", few, f"with {FEW:,} placements")
        gaps = np.log(turns[:, 0] / turns[:, 1])
        show("  turn by turn, on average", np.exp(gaps.mean()), "×")
        show("  its standard error", gaps.std(ddof=1) / np.sqrt(len(gaps)), "×")


def in_process(rig):
    with rig.server() as service, rig.learner():
        teach_features(rig, service)
    loads = [
        ("in-process shader", rig.traffic.asks(50_000), "usual"),
        ("  with every field", every_field(rig.traffic, 50_000)[0], "full"),
    ]
    for name, asks, baseline in loads:
        singles = [post("/shade", ask) for ask in asks[:1000]]
        with InProcessShader(**rig.settings) as shader, rig.baseline(baseline) as (port, _):

            def shade_all(asks=asks, shade=shader.shade):
                for ask in asks:
                    shade(**ask)

            rounds = [
                (saturate(port, singles, 2), len(asks) / timed(shade_all)) for _ in range(ROUNDS)
            ]
        usual, rate = np.median(rounds, axis=0)
        show(name, rate, "/s", usual, USUAL)
    with rig.learner():
        rig.settle()


def feedback(rig):
    with rig.server() as service, rig.learner(), rig.baseline("usual") as (usual_port, _):
        answers = [one for _ in range(10) for one in service.shade(rig.traffic.asks(10_000))]
        notices = [{"ticket": one["ticket"], "won": n % 3 == 0} for n, one in enumerate(answers)]
        singles = [post("/feedback", notice) for notice in notices]
        queries = [get(f"/feedback?ticket={n['ticket']}&won={n['won']:d}") for n in notices]
        port = service.settings["port"]

        def rate(port, requests):
            rig.settle()
            return np.median([saturate(port, requests, 2) for _ in range(ROUNDS)])

        # The embedded store has no usual counterpart; a call that stores nothing stands in.
        if rig.redis:
            usual = rate(usual_port, singles), f"{USUAL} on the same Redis"
        else:
            usual = (
                rate(usual_port, rig.singles(100)),
                f"{USUAL} /shade",
            )
        show("/feedback", rate(port, singles), "/s", *usual)
        show("/feedback by query", rate(port, queries), "/s", *usual)
        show(
            "/feedback in batches of 100",
            100 * rate(port, batches("/feedback", notices, 100)),
            "/s",
            *usual,
        )
        rig.settle()


def start_up(rig):
    began = time.perf_counter()
    with rig.baseline("usual") as (_, pid):
        usual_seconds, usual_memory = time.perf_counter() - began, megabytes(pid)
    began = time.perf_counter()
    with rig.server() as service:
        show("start-up, until ready", time.perf_counter() - began, "s", usual_seconds, USUAL)
        if service.metric("tables") < rig.placements:
            raise RuntimeError("the server was ready without its tables")
        saturate(service.settings["port"], rig.singles())
        show("serving process, peak", megabytes(service.process.pid), "MB", usual_memory, USUAL)
    with rig.learner():
        rig.settle()


def pages(rig):
    with rig.server() as service, rig.baseline("usual") as (port, _):

        def milliseconds(call):
            return 1000 * timed(call, 9)

        plain = milliseconds(lambda: service.http.get(f"http://127.0.0.1:{port}/metrics"))
        calls = {
            "/metrics": lambda: service.http.get("/metrics").raise_for_status(),
            "page: its files": lambda: service.http.get("/ui").raise_for_status(),
            "page: one placement": lambda: service.placement(rig.traffic.names[0]),
            "page: search": lambda: service.admin("GET", "/placements", params={"search": "r-77"}),
            "page: report": lambda: service.admin("GET", "/report"),
        }
        for name, call in calls.items():
            show(name, milliseconds(call), "ms", plain, f"{USUAL} /metrics")


def client(rig):
    asks = rig.traffic.asks(2000)
    impressions = [Impression(**ask) for ask in asks]
    with (
        rig.server() as service,
        Client(service.url, deadline=5) as ours,
        httpx.Client(base_url=service.url, trust_env=False) as bare,
    ):

        def each(call, items):
            return len(items) / timed(lambda: [call(item) for item in items], ROUNDS)

        plain = each(lambda ask: bare.post("/shade", json=ask).json(), asks)
        show("client.shade", each(ours.shade, impressions), "/s", plain, "bare httpx")
        hundreds = [impressions[start : start + 100] for start in range(0, len(asks), 100)]
        show(
            "client.shade_many, 100",
            100 * each(ours.shade_many, hundreds),
            "/s",
            plain,
            "bare httpx",
        )
        notices = [Notice(answer.ticket, won=True) for answer in ours.shade_many(impressions)]
        seconds = timed(lambda: all(map(ours.notify, notices)) and ours.flush(), ROUNDS)
        show("client.notify, until stored", len(notices) / seconds, "/s", plain, "bare httpx")
