"""Adds up what one way of bidding won, with bounds where the log can't decide."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bidshade.core.arrays import Bools, Floats, Ints, Records
from bidshade.offline.logs import Log
from bidshade.offline.logs.record_file import RecordFile

STRETCHES = 50  # equal parts of the log, for charts
_UNDECIDED = np.dtype([("group", "<i4"), ("bid", "<f8")])

Judged = tuple[Records, Floats, Bools, Bools]  # auctions, bids, sure wins, undecided bids


@dataclass(frozen=True)
class Scores:
    """For each of some groups of auctions. A pair of rows is the least and the most possible."""

    auctions: Ints
    wins: Ints  # sure ones
    undecided: Ints
    spend: Floats
    surplus: Floats
    cpm: Floats  # the mean winning bid; NaN if nothing can have been won

    def of(self, groups: Ints | list[int]) -> "Scores":
        return Scores(**{name: array[..., groups] for name, array in vars(self).items()})

    @property
    def win_ratio(self) -> Floats:
        return np.stack([self.wins, self.wins + self.undecided]) / self.auctions


@dataclass(frozen=True)
class Tally:
    total: Scores  # of one group
    by_placement: Scores
    by_stretch: Scores


def tally(log: Log, batches: Iterable[Judged]) -> Tally:
    stretches = min(STRETCHES, log.rows)
    with (
        closing(_Sums(1)) as total,
        closing(_Sums(len(log.placements))) as by_placement,
        closing(_Sums(stretches)) as by_stretch,
    ):
        seen = 0
        for auctions, bids, wins, undecided in batches:
            placements, surplus = auctions["placement"].astype(np.int64), auctions["value"] - bids
            picked = [
                _Picked(rows, bids[rows], surplus[rows])
                for rows in map(np.flatnonzero, (wins, undecided))
            ]
            total.add(np.zeros_like(placements), *picked)
            by_placement.add(placements, *picked)
            by_stretch.add((seen + np.arange(len(bids))) * stretches // log.rows, *picked)
            seen += len(bids)
        return Tally(total.scores(), by_placement.scores(), by_stretch.scores())


class _Picked(NamedTuple):
    """Some rows of a batch."""

    rows: Ints
    bids: Floats
    surplus: Floats

    def add_to(self, groups: Ints, count: Ints, spend: Floats, surplus: Floats) -> None:
        groups = groups[self.rows]
        np.add.at(count, groups, 1)
        np.add.at(spend, groups, self.bids)
        np.add.at(surplus, groups, self.surplus)


class _Sums:
    def __init__(self, groups: int) -> None:
        self._auctions, self._wins, self._undecided = np.zeros((3, groups), np.int64)
        self._spend, self._undecided_spend = np.zeros((2, groups))
        self._surplus, self._undecided_surplus = np.zeros((2, groups))
        self._undecided_bids = RecordFile(_UNDECIDED)

    def add(self, groups: Ints, wins: _Picked, undecided: _Picked) -> None:
        np.add.at(self._auctions, groups, 1)
        wins.add_to(groups, self._wins, self._spend, self._surplus)
        undecided.add_to(groups, self._undecided, self._undecided_spend, self._undecided_surplus)
        self._undecided_bids.append(
            np.rec.fromarrays([groups[undecided.rows], undecided.bids], dtype=_UNDECIDED)
        )

    def scores(self) -> Scores:
        surplus = np.stack([self._surplus, self._surplus + self._undecided_surplus])
        spend = np.stack([self._spend, self._spend + self._undecided_spend])
        cpm = np.stack([self._extreme_cpm(1), self._extreme_cpm(-1)])
        return Scores(self._auctions, self._wins, self._undecided, spend, surplus, cpm)

    def _extreme_cpm(self, sign: int) -> Floats:
        """The least mean (or with sign -1 the most) over every choice of undecided bids to win.

        The least takes just the bids that lie below it, which Dinkelbach's iteration finds.
        """
        mean = np.full(len(self._wins), np.inf)
        while True:
            spend, wins = sign * self._spend, self._wins.copy()
            for batch in self._undecided_bids.batches(1 << 18):
                taken = batch[sign * batch["bid"] <= mean[batch["group"]]]
                np.add.at(spend, taken["group"], sign * taken["bid"])
                np.add.at(wins, taken["group"], 1)
            better = np.divide(spend, wins, out=mean.copy(), where=wins > 0)
            if not (better < mean).any():
                return np.where(np.isfinite(mean), sign * mean, np.nan)
            mean = np.minimum(mean, better)

    def close(self) -> None:
        self._undecided_bids.close()
