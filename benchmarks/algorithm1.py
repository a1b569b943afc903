"""Algorithm 1 beside the plain transcription in the tests: `python benchmarks/algorithm1.py`.

Exits 1 unless the two give the same results from the same draws, and the product is fast enough.
"""

import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests.support.algorithm1_contest import Contest, agree

ROUNDS = 50_000
REPEATS = 3
TARGET = 25


def timed(run):
    started = time.process_time()
    result = run()
    return time.process_time() - started, result


def main():
    contest = Contest(seed=0, rounds=ROUNDS)  # the plain one is handed its draws ready made
    contest.product()  # compiles
    plain_times, product_times, same = [], [], True
    for _ in range(REPEATS):
        plain_time, plain = timed(contest.plain)
        product_time, product = timed(contest.product)
        plain_times.append(plain_time)
        product_times.append(product_time)
        same &= agree(plain, product)
    ratio = min(plain_times) / min(product_times)
    print(f"{ROUNDS:,} rounds, {len(contest.prices)} arms, least CPU time of {REPEATS} runs")
    print(f"plain transcription {ROUNDS / min(plain_times):12,.0f} rounds a second")
    print(f"bidshade            {ROUNDS / min(product_times):12,.0f} rounds a second")
    print(f"ratio {ratio:.1f} (target {TARGET}); same results: {'yes' if same else 'NO'}")
    return not (same and ratio >= TARGET)


if __name__ == "__main__":
    sys.exit(main())
