"""Kill replicas, learners and Redis under traffic, then hold the counts against the sender's.

python -m benchmarks.soak
"""

import argparse
import itertools
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tests.support.fleet import Fleet
from tests.support.machine import wait_for
from tests.support.service import Service
from tests.support.traffic import QUIET, Traffic

MOST_SECONDS_LOST = 1.0


@dataclass(frozen=True)
class Result:
    bids: int
    notices: int
    repeats: int
    refusals: int
    kills: dict[str, int]
    placements: int
    wrong_counts: dict[object, tuple[object, object]]
    shades_failed_by_survivors: int
    most_seconds_lost: float  # of silent bids, by any one kill

    @property
    def passed(self) -> bool:
        exact = not (self.wrong_counts or self.shades_failed_by_survivors)
        return exact and self.most_seconds_lost <= MOST_SECONDS_LOST


def soak(folder: Path, notices: int, kills: int, bids_a_second: int, seed: int = 0) -> Result:
    rng, killed = random.Random(seed), Counter[str]()
    with Fleet(folder, shards=16) as fleet:
        redis = fleet.use_redis()
        learners, replicas = [fleet.learn(), fleet.learn()], [fleet.serve(), fleet.serve()]
        shape = {"placements": 200, "batch": 200, "bids_a_second": bids_a_second, "seed": seed}
        with Traffic(replicas, **shape) as traffic:

            def send_until(count: float) -> None:
                traffic.wait_for(lambda: traffic.notices >= count, seconds=600)

            victims = itertools.cycle(["replica", "redis", "learner", "replica", "learner"])
            for turn, victim in zip(range(1, kills + 1), victims, strict=False):
                send_until(notices * turn / (kills + 1))
                time.sleep(rng.random() / 2)  # at any point between two flushes
                if victim == "replica":
                    replica = rng.choice(replicas)
                    traffic.kill(replica)
                    traffic.add(replica.start())
                else:
                    process = redis if victim == "redis" else rng.choice(learners)
                    process.kill()
                    process.start()
                killed[victim] += 1
                traffic.go_on(more=bids_a_second // 2)
                traffic.wait_for(lambda: all(map(_reaches_store, replicas)))
            send_until(notices)

        with suppress(AssertionError):  # what is still wrong is reported below
            wait_for(lambda: not traffic.differences(replicas[0]))
        return Result(
            bids=traffic.answers,
            notices=traffic.notices,
            repeats=traffic.repeats,
            refusals=traffic.refusals,
            kills=dict(killed),
            placements=len(traffic.tally),
            wrong_counts=traffic.differences(replicas[0]),
            shades_failed_by_survivors=traffic.failed_by_survivors(),
            most_seconds_lost=max(
                (_seconds_lost(traffic, replicas[0], pid) for pid in traffic.killed), default=0
            ),
        )


def _reaches_store(replica: Service) -> bool:
    return bool(replica.http.get("/readyz").json()["store"] == "ok")


def _seconds_lost(traffic: Traffic, service: Service, pid: int) -> float:
    """Bids are stored in order, so the missing ones are the last that the process made."""
    times = traffic.silent_times[pid]
    _, _, counted, _ = service.counts(pid, exchange=QUIET)
    return round(traffic.killed[pid] - times[counted], 2) if counted < len(times) else 0.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--notices", type=int, default=1_000_000, help="not counting repeats")
    parser.add_argument("--kills", type=int, default=25)
    parser.add_argument("--bids-a-second", type=int, default=8000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="bidshade-soak-"))
    result = soak(folder, **vars(options))
    for name, figure in (vars(result) | {"wrong_counts": len(result.wrong_counts)}).items():
        print(f"{name.replace('_', ' '):28}{figure}")
    for place, (counted, sent) in list(result.wrong_counts.items())[:5]:
        print(f"{place}: counted {counted}, sent {sent}")
    if not result.passed:
        sys.exit(f"failed; the processes' logs are in {folder}")
    shutil.rmtree(folder)
    print("passed")


if __name__ == "__main__":
    main()
