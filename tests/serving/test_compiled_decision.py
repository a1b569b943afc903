"""The compiled decision against its own source, as Python runs it."""

import math
import os
import random
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from bidshade.core.controls import NO_RULE, Rule
from bidshade.core.decision import decide
from bidshade.core.packing import pack_tables
from bidshade.core.prior import STARTING_TABLE
from bidshade.core.table import BY_LEVEL, LEVELS, SHIFTED
from bidshade.core.trials import Guidance
from bidshade.serving.compiled_decision import compiled_decide, compiled_decide_each
from tests.core.test_table import EXTREMES, any_table


def shifted_table(rng, layout):
    prices = np.sort(rng.lognormal(0, 1, (1, 3, 20)))
    rates, levels = np.sort(rng.random((1, 3, 3, 20))), [-2, 0.4, *np.linspace(-2, 1, LEVELS)]
    return pack_tables(
        prices, rates, 0 * prices, edges=[0.5, 1.5], tilts=0.5, layouts=layout, levels=levels
    )[0]


def test_it_makes_the_same_legal_decisions():
    rng, pick = np.random.default_rng(0), random.Random(0)
    tables = [any_table(rng, unit, 3.0) for unit in (1e-30, 1.0, 1.0, 1e11) for _ in range(10)]
    tables += [shifted_table(rng, layout) for layout in (SHIFTED, BY_LEVEL) * 10]
    rules = [Rule(0.3), Rule(win_bonus=0.5), Rule(fixed_ratio=0.4), Rule(max_bid=1, frozen=True)]
    guidances = [Guidance(1.0), Guidance(probes=0), Guidance(math.inf, -1, 0.05, 0.05, 0.1, 0.2)]
    kinds = Counter()
    for _ in range(20_000):
        value = pick.choice([pick.choice(EXTREMES), *[pick.lognormvariate(1, 1)] * 3])
        floor = pick.choice([0.0, 0.0, value, value * pick.random(), pick.choice(EXTREMES)])
        tick = pick.choice([0.0, 0.0, 0.01, 0.25, 1 / 3, 1e-15])
        terms = value, floor, tick, pick.choice([1.0, 0.4, 3.0]), pick.choice([1.0, 1.0, 0.2])
        given = (
            terms,
            pick.choice([STARTING_TABLE, *tables]),
            pick.choice([NO_RULE, pick.choice(rules)]),
            pick.choice([Guidance(), *guidances]),
            pick.choice([pick.random(), pick.random(), 0.0, 1 - 2**-53]),
            pick.choice([0.0, pick.gauss(0, 1)]),
        )
        bid, _, kind, _ = decision = compiled_decide()(*given)
        assert decision == pytest.approx(decide(*given), rel=1e-12, abs=0)
        assert not bid or floor <= bid <= value
        kinds[kind if bid else None] += 1
    assert len(kinds) == 11, kinds


def test_an_array_gets_the_decisions_of_single_calls():
    rng, guidance = np.random.default_rng(0), Guidance(5.0, -1, 0.05, 0.05, 0.1, 0.2)
    tables = [STARTING_TABLE, any_table(rng, 1.0, 3.0), shifted_table(rng, BY_LEVEL)]
    ends, chosen = np.cumsum([0, *map(len, tables)]), rng.integers(3, size=500)
    asks, decisions = rng.random((500, 4)) * [8, 2, 1, 0.5], np.empty((500, 4))
    together = np.frombuffer(bytearray().join(tables), np.uint8)
    spans = np.column_stack([ends[chosen], ends[chosen + 1]])
    compiled_decide_each()(asks, together, spans, NO_RULE, guidance, decisions)
    for (value, floor, luck, shift), at, made in zip(asks.tolist(), chosen, decisions, strict=True):
        alone = decide((value, floor, 0.0, 1.0, 1.0), tables[at], NO_RULE, guidance, luck, shift)
        assert made == pytest.approx(alone, rel=1e-12, abs=0)


def test_bids_are_made_while_it_compiles_and_the_next_start_waits_for_the_cache(tmp_path):
    program = """if True:
        from bidshade.serving.compiled_decision import compile_aside
        compile_aside(lambda _: print("compiled", flush=True))
        print("serving", flush=True)
    """
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    starts = [
        subprocess.check_output([sys.executable, "-c", program], env=environment, text=True).split()
        for _ in range(2)
    ]
    assert starts == [["serving", "compiled"], ["compiled", "serving"]]
