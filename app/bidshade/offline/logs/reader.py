"""Reads and checks whole logs once, then serves their auctions in time order."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bidshade.core.arrays import Ints, Records, joined
from bidshade.offline.logs.auctions import (
    AUCTION,
    ROW,
    Counts,
    PriceUse,
    interpret,
    is_impossible,
    with_features,
)
from bidshade.offline.logs.hashing import name_hashes
from bidshade.offline.logs.notes import reading_notes
from bidshade.offline.logs.options import LogOptions
from bidshade.offline.logs.ordering import sort_by_time
from bidshade.offline.logs.prices import judge_prices
from bidshade.offline.logs.problems import UNKNOWN, LogError, Problem, Problems
from bidshade.offline.logs.record_file import RecordFile
from bidshade.offline.logs.rows import SKIP
from bidshade.offline.logs.scan import Progress, Scan
from bidshade.offline.logs.times import date_lookalike
from bidshade.offline.logs.units import unit_problems

DAY = 86_400
BATCH = 65_536
SAMPLE = 1_000_000  # rows by which units and prices are judged, shared among the exchanges
TRIAL_ROWS = 200_000  # on which suggested options are tried
MOST_TRIALS = 8


@dataclass(frozen=True)
class Log:
    paths: list[Path]
    placements: list[str]  # sorted by exchange, then by name
    exchanges: list[str]
    exchange_of: Ints  # for each placement, an index into `exchanges`
    categories: dict[str, list[str]]  # of each feature; an empty one is absent
    dtype: np.dtype[np.void]  # `AUCTION`, with a field `features` if there are any
    rows: int
    timed: bool  # if not, rows are spread evenly from time 0
    named: bool  # whether every file has a placement column
    joined: bool  # whether the outcomes come from logs of wins
    in_micros: bool  # by the name of the value's column
    start: float
    end: float
    counts: Counts
    notes: list[str]  # what was assumed or set aside, for the user to see
    _auctions: RecordFile

    def batches(self, size: int = BATCH) -> Iterator[Records]:
        """Auctions by time, or with no times in the order given. May be called again and again."""
        return self._auctions.batches(size)

    def feature_numbers(self, auctions: Records) -> Ints:
        """[auction, feature]: indexes into `categories`."""
        return auctions["features"] if self.categories else np.zeros((len(auctions), 0), np.int32)

    def features(self, numbers: Ints) -> list[dict[str, str]]:
        """As each request would have given them; an empty list if the log has none."""
        named = self.categories.items()
        return [
            {name: texts[at] for (name, texts), at in zip(named, row, strict=True) if texts[at]}
            for row in (numbers.tolist() if named else ())
        ]


@contextmanager
def read_logs(
    paths: Sequence[Path], options: LogOptions | None = None, progress: Progress | None = None
) -> Iterator[Log]:
    """Every row is checked on entry. `LogError` has all the problems that could be seen."""
    options, progress = options or LogOptions(), progress or _no_progress
    with closing(RecordFile(with_features(AUCTION, len(options.features)))) as auctions:
        with _scanned(paths, options, progress) as (scan, samples):
            log = None if scan.findings.problems else _log(scan, samples, auctions)
        if log is None:
            raise _diagnosis(paths, options, scan.findings.problems)
        yield log


def _no_progress(task: str, share: float) -> None:
    pass


@contextmanager
def _scanned(
    paths: Sequence[Path], options: LogOptions, progress: Progress, most_rows: float = np.inf
) -> Iterator[tuple[Scan, dict[str, Records]]]:
    with closing(RecordFile(with_features(ROW, len(options.features)))) as rows:
        scan = Scan(rows, options, most_rows)
        scan.read(paths, progress)
        problems = scan.findings.problems
        if True in scan.timed and not scan.in_order and not problems:
            progress("Sorting", 0)
            sort_by_time(rows, name_hashes(map("\0".join, scan.placements)))
            progress("Sorting", 1)
        samples = _samples(scan)
        for problem in _whole_log_problems(scan, paths, samples):
            problems.add(problem)
        yield scan, samples


def _whole_log_problems(
    scan: Scan, paths: Sequence[Path], samples: dict[str, Records]
) -> Iterator[Problem]:
    options, findings = scan.options, scan.findings
    if not scan.rows.count and not findings.problems:
        where = "meet --where" if findings.filtered_rows else "below the header"
        where = "can be read" if findings.skipped_rows else where
        yield from findings.skipped.values()
        yield Problem("no rows", f"{', '.join(map(str, paths[:3]))}: no auctions {where}")
    if scan.wins and scan.rows.count and scan.is_whole and not findings.problems:
        yield from scan.wins.problems()
    if len(scan.timed) > 1:
        cause = (
            f"{scan.timed[False]}: has no time column but {scan.timed[True]} has; "
            "to take all rows in the order given, pass --column time="
        )
        yield Problem("some times", cause, {"columns": {"time": ""}})
    elif True in scan.timed and (spelling := date_lookalike(scan.start, scan.end)):
        cause = (
            f"{scan.timed[True]}: its times could be dates or counts of seconds; "
            f"pass --time-format {spelling} or --time-format unix"
        )
        if not options.time_format:
            yield Problem("dates", cause, {"time_format": spelling})
    if not options.same_units:
        yield from unit_problems(scan, samples)


def _samples(scan: Scan) -> dict[str, Records]:
    """Rows spread evenly over each exchange's own, with the exchanges in order."""
    names, exchange_of = np.unique([key[0] for key in scan.placements], return_inverse=True)
    counts = np.zeros(len(names), np.int64)
    for rows in scan.rows.batches(BATCH):
        counts += np.bincount(exchange_of[rows["placement"]], minlength=len(names))
    shares = SAMPLE / max(len(names), 4) / np.maximum(counts, 1)
    rng, kept = np.random.default_rng(0), [np.zeros(0, scan.rows.dtype)]
    for rows in scan.rows.batches(BATCH):
        kept.append(rows.compress(rng.random(len(rows)) < shares[exchange_of[rows["placement"]]]))
    sample = joined(kept)
    exchanges = exchange_of[sample["placement"]]
    ends = np.bincount(exchanges, minlength=len(names)).cumsum()
    groups = np.split(sample.take(exchanges.argsort(kind="stable")), ends)
    return dict(zip(names.tolist(), groups, strict=False))


def _diagnosis(paths: Sequence[Path], options: LogOptions, found: Problems) -> LogError:
    """Tries the options that mend each problem, since one problem may hide another."""
    problems = Problems(found)
    for _ in range(MOST_TRIALS):
        before, fixes = options, [problem.fix for problem in found.values()]
        # Rows are given up only when nothing else is left to try.
        for fix in [fix for fix in fixes if fix and fix is not SKIP] or fixes:
            options = options.fixed(fix)
        if options == before or _needs_user(options):
            break
        with _scanned(paths, options, _no_progress, TRIAL_ROWS) as (scan, _):
            # A bad row may lie beyond the rows that were tried.
            beyond = {} if scan.is_whole or options.skip_bad_rows else found
            found = scan.findings.problems
            found.update({kind: one for kind, one in beyond.items() if one.fix is SKIP})
        if not found:
            break
        problems.update({kind: one for kind, one in found.items() if kind not in problems})
    return LogError(list(problems.values()), options, mended=not found)


def _needs_user(options: LogOptions) -> bool:
    given = [*options.columns.values(), *options.won_words]
    return any(one == UNKNOWN or one.endswith(" RATE") for one in given)


def _log(scan: Scan, samples: dict[str, Records], kept: RecordFile) -> Log:
    options, rows, timed = scan.options, scan.rows.count, True in scan.timed
    end = float(scan.end if timed else options.hours * 3600 if options.hours else min(rows, DAY))
    keys, exchanges = sorted(scan.placements), {name: at for at, name in enumerate(samples)}
    use, notes = PriceUse.trusting(len(samples)), list[str]()
    if not options.trust_prices:
        use, notes = judge_prices(samples, "min_to_win" in scan.sources)
    value = scan.sources["value"]
    log = Log(
        paths=scan.paths,
        placements=[name for _, name in keys],
        exchanges=list(exchanges),
        exchange_of=np.array([exchanges[exchange] for exchange, _ in keys]),
        categories={
            name: [text for (text,) in texts]
            for name, texts in zip(options.features, scan.categories, strict=True)
        },
        dtype=kept.dtype,
        rows=rows,
        timed=timed,
        named=scan.named,
        joined=bool(scan.wins),
        in_micros=value.expression is None and "micro" in value.sql.lower(),
        start=float(scan.start),
        end=end,
        counts=Counts(len(exchanges)),
        notes=[*reading_notes(scan, samples, end), *notes],
        _auctions=kept,
    )
    ranks, impossible = np.argsort([scan.placements[key] for key in keys]), 0
    for logged in scan.rows.batches(BATCH):
        logged["placement"] = ranks[logged["placement"]]
        if not timed:
            logged["time"] = (kept.count + np.arange(len(logged))) * (end / rows)
        at = log.exchange_of[logged["placement"]]
        auctions = interpret(logged, use.of(at), kept.dtype)
        kept.append(auctions)
        log.counts.add(auctions, at)
        used = np.where(auctions["won"], use.on_wins[at], use.on_losses[at])
        impossible += int((is_impossible(logged) & used).sum())
    if impossible:
        log.notes.append(
            f"Rows with a price above a winning bid or below a losing one: {impossible:,}. "
            "Their outcomes are kept and their prices are not."
        )
    return log
