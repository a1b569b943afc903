"""What a roll, a reload and learning do to the latency of bids, at half of the full rate."""

import numpy as np

from benchmarks.pacer import Pacer
from benchmarks.rig import show
from bidshade.state.transaction import Transaction
from tests.support.machine import wait_for

STRETCH_SECONDS = 4  # between looks at whether the roll or reload has ended
STEADY_SECONDS = 20
MOST_STRETCHES = 100


def latency(rig):
    rate = rig.full_rate() / 2
    with rig.server() as service, Pacer(service.settings["port"], rig.singles(), rate) as pacer:

        def until_fetched(is_stored):
            stretches = []
            while len(stretches) < MOST_STRETCHES:
                stored = is_stored()
                stretches.append(pacer.latencies(STRETCH_SECONDS))
                if stored and not service.metric("fetching_tables"):
                    return np.concatenate(stretches)
            raise RuntimeError("the server never caught up")

        def report(name, latencies):
            show(f"p99 {name}, over {len(latencies) / rate:.0f} s", _ms(latencies), "ms", *beside)
            show("  p99.9", _ms(latencies, 99.9), "ms")

        with rig.learner():
            rig.settle()
            pacer.latencies(1)  # until the connections are accepted
            before = pacer.latencies(STEADY_SECONDS)
            beside = _ms(before), "quiet"
            show(f"median at {rate:,.0f} requests a second", _ms(before, 50), "ms")
            report("when quiet", before)
        with rig.rolling_learner():
            report("during a roll", until_fetched(rig.has_rolled))
            _break_feeds(rig)
            report("during a full reload", until_fetched(lambda: True))
            report("with every outcome reported", pacer.latencies(STEADY_SECONDS, notify=True))
            rig.settle()


def _ms(latencies, percentile=99):
    return 1000 * np.percentile(latencies, percentile)


def _break_feeds(rig):
    """A commit that leaves no trail makes every server load the shard again."""
    for shard in range(rig.settings["shards"]):
        wait_for(lambda shard=shard: Transaction.begin(rig.store, shard).commit())
