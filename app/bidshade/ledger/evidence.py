"""What an exchange's feedback has shown of itself. Each shard keeps a part, and reads them all."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from bidshade.core import trials
from bidshade.core.arrays import Bools, Floats, Records
from bidshade.ledger import ceiling, price_trust
from bidshade.ledger.outcomes import LEAST_PRICE
from bidshade.ledger.reach import Reach, reach_of

# Evidence fades over these seconds, or over these bids if they take longer to come.
CEILING_MEMORY = 1800, 3000
PROBE_MEMORY = 4 * 3600, 10_000
AUDIT_MEMORY = 8 * 3600, 10_000
REACH_MEMORY = 2 * 86_400, 10_000
MOST_RAISED = 1.0  # in logs, so that a few absurd values don't speak for all probes
REFIT_SHARE, REFIT_BIDS = 0.05, 200  # of new evidence, before the ceiling is fitted again


class Findings(Struct, array_like=True):
    """From all shards' parts, as of `bids`. The one with the most bids is the latest."""

    bids: int = 0
    ceiling: float = 1.0
    suspected: float = 1.0  # the ceiling that probes have yet to confirm, or have
    ceiling_share: float = 0.0  # of bids near it, to probe with
    ceiling_bids: int = 0  # when it was last fitted
    ceiling_since: int = 0  # 0 while it is 1
    reach: float = math.inf
    refuted: tuple[bool, bool] = (False, False)  # by audits: the prices on wins, and on losses
    audit_shares: tuple[float, float] = (price_trust.MOST_AUDITS,) * 2


class Evidence(Struct, array_like=True):
    findings: Findings = field(default_factory=Findings)
    bids: int = 0  # past their window, in this shard
    time: float = 0.0  # of the latest
    grades: bytes = bytes(8 * math.prod(ceiling.SHAPE))
    ceiling_probes: tuple[float, float, float] = (0.0, 0.0, 0.0)  # their wins, and their log raises
    audits: bytes = bytes(8 * math.prod(price_trust.AUDIT_SUMS))
    reach: Reach = field(default_factory=Reach)
    last_win: int = 0  # when one was last heard of
    # The test of silence, for the shard's share of the exchange and for placements that fail it.
    surprise: float = 0.0
    credit: float = 0.0
    probing_since: int = 0
    probing: dict[str, tuple[int, int, float]] = field(default_factory=dict)  # from, to, credit
    prices_passed: tuple[bool, bool] = (False, False)  # the check that comes before audits
    prices_taught: tuple[bool, bool] = (False, False)  # since they last failed
    prices_taught_until: float = 0.0
    distrusted_since: int = 0
    misled_until: float = 0.0  # bids until then may have taught prices that have since failed
    probed_for: float = 1.0  # the ceiling that was suspected when `ceiling_probes` began
    in_time: float = 1.0

    @property
    def paused(self) -> bool:
        """Whether silent bids are not being learned from."""
        return self.probing_since > 0 and self.credit <= 0

    def add(
        self,
        parts: Sequence["Evidence"],
        records: Records,
        outcomes: Records,
        believed: Bools,
        now: float,
        in_time: float = 1.0,
    ) -> None:
        """Take in the `BID` and `OUTCOME` records of bids past their window, and conclude anew.

        `in_time` is the share of wins that have come by now. The rest are not a ceiling.
        """
        found = latest_findings(parts)
        bids = max(sum(part.bids for part in parts), found.bids)  # a part may have been dropped
        found = replace(found, bids=bids + len(records))
        won, kind = outcomes["won"], records["kind"]
        self.in_time = in_time
        stated, wins = ~won & ~outcomes["silent"], won / in_time
        graded = ceiling.count_grades(
            records["win_rate"][believed], wins[believed], stated[believed], found.ceiling
        )
        sides = (trials.AUDIT_DOWN, trials.CONTROL_DOWN), (trials.AUDIT_UP, trials.CONTROL_UP)
        audited = [
            price_trust.audit_sums(side, kind == audit, kind == control, outcomes)
            for side, (audit, control) in enumerate(sides)
        ]
        self.grades = (self._grades(bids, now) + graded).tobytes()
        probes = believed & (kind == trials.CEILING_PROBE)
        earlier = self._ceiling_probes(found.suspected, bids, now)
        self.probed_for = self.probed_for if earlier.any() else found.suspected
        replaced = np.maximum(records["advised"][probes], LEAST_PRICE)
        raised = np.log(outcomes["bid"][probes] / replaced)
        added = probes.sum(), wins[probes].sum(), np.clip(raised, 0, MOST_RAISED).sum()
        self.ceiling_probes = tuple((earlier + added).tolist())
        self.audits = (self._audits(bids, now) + audited).tobytes()
        self.reach.fade(self._kept(REACH_MEMORY, bids, now))
        usual = (kind == trials.USUAL) | (kind >= trials.AUDIT_DOWN)
        self.reach.add(outcomes["bid"], won, stated, usual, found.reach)
        self.bids, self.time, self.findings = self.bids + len(records), now, found

        reaches = [part.reach for part in parts]
        self.reach.grow(reaches, found.reach)
        found.reach = reach_of(reaches, found.reach)
        if np.any(audited):
            audits = np.sum([part._audits(found.bids, now) for part in parts], axis=0)
            refuted, shares = price_trust.judge_audits(audits)
            found.refuted, found.audit_shares = tuple(refuted.tolist()), tuple(shares.tolist())
        if (new := found.bids - found.ceiling_bids) >= REFIT_BIDS:
            grades = np.sum([part._grades(found.bids, now) for part in parts], axis=0)
            if new >= REFIT_SHARE * grades.sum():
                odds = ceiling.probe_odds(found.suspected, *_probes(parts, found, now))
                found.suspected = ceiling.suspect_ceiling(grades, found.suspected, odds)
                found.ceiling_bids = found.bids
        if found.ceiling_share or min(found.suspected, found.ceiling) < 1:
            made, heard, raised = _probes(parts, found, now)
            odds = ceiling.probe_odds(found.suspected, made, heard, raised)
            found.ceiling = ceiling.confirm_ceiling(
                found.suspected, found.ceiling, odds, made, heard
            )
            counted = made if abs(odds) > ceiling.CONFIRMED else made / 2  # more are needed
            found.ceiling_share = ceiling.probe_share(counted) * (found.suspected < 1)
            found.ceiling_since = (found.ceiling_since or int(now)) * (found.ceiling < 1)

    def drop_distrusted(self, verdict: price_trust.Verdict, outcomes: Records, now: float) -> int:
        """Take out of `outcomes` the prices that may not teach. Returns how many those were."""
        refuted = np.array(self.findings.refuted)
        trusted = verdict.passed & ~refuted
        failed = verdict.failed | verdict.passed & refuted
        if np.any(failed & self.prices_taught):
            self.misled_until = self.prices_taught_until
        taught = trusted | np.array(self.prices_taught) & ~failed
        self.prices_passed, self.prices_taught = (
            tuple(verdict.passed.tolist()),
            tuple(taught.tolist()),
        )
        self.distrusted_since = (self.distrusted_since or int(now)) * bool(failed.any())
        self.prices_taught_until = max(self.prices_taught_until, float(outcomes["time"].max()))
        dropped = (outcomes["price"] >= 0) & ~(verdict.usable & trusted[1 - outcomes["won"]])
        outcomes["price"][dropped] = np.nan
        return int(np.sum(dropped & (outcomes["weight"] > 0)))

    def _kept(self, memory: tuple[int, int], bids: int, now: float) -> float:
        elapsed = min((now - self.time) / memory[0], (bids - self.findings.bids) / memory[1])
        return math.exp(-max(elapsed, 0))

    def _grades(self, bids: int, now: float) -> Floats:
        stored = np.frombuffer(self.grades).reshape(ceiling.SHAPE)
        return stored * self._kept(CEILING_MEMORY, bids, now)

    def _ceiling_probes(self, suspected: float, bids: int, now: float) -> Floats:
        """Probes of a much lower ceiling were too low to test this one."""
        apt = suspected < ceiling.NO_CEILING * self.probed_for
        stored = np.array(self.ceiling_probes, np.float64) * apt
        return stored * self._kept(PROBE_MEMORY, bids, now)

    def _audits(self, bids: int, now: float) -> Floats:
        stored = np.frombuffer(self.audits).reshape(price_trust.AUDIT_SUMS)
        return stored * self._kept(AUDIT_MEMORY, bids, now)


def _probes(parts: Sequence[Evidence], found: Findings, now: float) -> list[float]:
    """The probes of the suspected ceiling, their wins and their log raises."""
    each = [part._ceiling_probes(found.suspected, found.bids, now) for part in parts]
    return [sum(column) for column in np.transpose(each).tolist()]


def trial_totals(records: Records, outcomes: Records) -> dict[str, float]:
    """For `BID` and `OUTCOME` records. A probe that heard nothing is costed as if it had won."""
    kind, won, bid = records["kind"], outcomes["won"], outcomes["bid"]
    if not kind.any():
        return {}
    probe = (kind == trials.PROBE) | (kind == trials.CEILING_PROBE)
    paid = probe & (won | outcomes["silent"])
    amounts = {
        "held_bids": kind == trials.HELD,
        "audits": (kind == trials.AUDIT_DOWN) | (kind == trials.AUDIT_UP),
        "probes": probe,
        "probe_wins": probe & won,
        "probe_spend": paid * bid,
        "probe_cost": paid * np.maximum(bid - records["advised"], 0),
    }
    return {name: float(np.sum(some)) for name, some in amounts.items()}


def latest_findings(parts: Sequence[Evidence]) -> Findings:
    return max((part.findings for part in parts), key=lambda one: one.bids, default=Findings())
