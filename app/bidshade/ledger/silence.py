"""Whether bids that heard nothing were lost, or their win notices were. docs/feedback.md explains.

One test serves a placement and a shard's share of an exchange. Its *surprise* is the log of the
odds that wins have gone unheard since the last ordinary one. Past a limit, outcomes stop teaching
and probes begin. A probe's win shows that notices work, and gives *credit*: outcomes teach again
until that many probes have failed.
"""

from typing import NamedTuple

import numpy as np

from bidshade.core.arrays import Bools, Floats, Ints

SURPRISE_LIMIT = 7.0  # by chance, once in a thousand wins
CREDIT = 8  # failed probes
MISSING_AFTER = 20  # failed probes, for notices to be reported as missing
SUREST = 0.9  # no forecast counts for more, so that one loss is never enough
LEAST_UNSTATED = 0.1  # of losses: any exchange drops some loss notices


class Runs(NamedTuple):
    """For each placement, or for an exchange."""

    surprise: Floats
    credit: Floats


def surprise_of(win_rate: Floats, unstated: Floats) -> Floats:
    """What one silent bid adds, where `unstated` is the share of losses that get no notice."""
    rate = np.clip(win_rate, 0, SUREST)
    surprise: Floats = np.log1p(rate / (1 - rate) / np.maximum(unstated, LEAST_UNSTATED))
    return surprise


def follow_runs(
    runs: Runs, of: Ints, won: Bools, probe: Bools, surprise: Floats, limit: float
) -> Bools:
    """Extend `runs[of]` by bids in the order that they were made. Returns which may teach.

    Each is judged by those before it, so that wins and losses are left out in fair proportion.
    """
    order = np.argsort(of, kind="stable")
    of, won, probe = of[order], won[order], probe[order]
    surprised = _running(runs.surprise, of, surprise[order], won & ~probe, np.zeros(len(of)))
    probes = probe.astype(np.float64)
    credit = _running(runs.credit, of, -probes, won, CREDIT * probes)
    believed = np.empty(len(of), np.bool_)
    believed[order] = (surprised < limit) | (credit > 0)
    return believed


def _running(levels: Floats, of: Ints, amounts: Floats, restart: Bools, anew: Floats) -> Floats:
    """Add `amounts` to `levels[of]` in turn, or set it to `anew`. Returns the level before each."""
    first = np.diff(of, prepend=-1) != 0
    start = np.where(restart, anew, levels[of] + amounts)
    anchor = np.maximum.accumulate(np.where(restart | first, np.arange(len(of)), 0))
    total = amounts.cumsum()
    after = start[anchor] + total - total[anchor]
    before = np.where(first, levels[of], np.roll(after, 1))
    last = np.roll(first, -1)
    levels[of[last]] = after[last]
    return before
