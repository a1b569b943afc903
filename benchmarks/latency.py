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

        # The machine's speed drifts, so quiet spells come before, between and after.
        with rig.learner():
            rig.settle()
            pacer.latencies(1)  # until the connections are accepted
            quiet = [pacer.latencies(STEADY_SECONDS)]
        with rig.rolling_learner():
            spells = {"during a roll": until_fetched(rig.has_rolled)}
            quiet.append(pacer.latencies(STEADY_SECONDS))
            _break_feeds(rig)
            spells["during a full reload"] = until_fetched(lambda: True)
            quiet.append(pacer.latencies(STEADY_SECONDS))
            spells["with every outcome reported"] = pacer.latencies(STEADY_SECONDS, notify=True)
            rig.settle()
    quiet = np.concatenate(quiet)
    show(f"median at {rate:,.0f} requests a second", _ms(quiet, 50), "ms")
    for name, spell in ({"when quiet": quiet} | spells).items():
        show(f"p99 {name}, over {len(spell) / rate:.0f} s", _ms(spell), "ms", _ms(quiet), "quiet")
        show("  p99.9", _ms(spell, 99.9), "ms")


def _ms(latencies, percentile=99):
    return 1000 * np.percentile(latencies, percentile)


def _break_feeds(rig):
    """A commit that leaves no trail makes every server load the shard again."""
    for shard in range(rig.settings["shards"]):
        wait_for(lambda shard=shard: Transaction.begin(rig.store, shard).commit())
