"""Reads and checks whole logs once, then serves their auctions in time order."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl

from bidshade.core.arrays import Ints, Records
from bidshade.errors import UserError
from bidshade.offline.logs.auctions import AUCTION, Census, interpret
from bidshade.offline.logs.cells import date_lookalike, parse_cells
from bidshade.offline.logs.files import LogFile
from bidshade.offline.logs.options import Fault, LogError, LogOptions, excerpt
from bidshade.offline.logs.spool import Spool

Progress = Callable[[str, float], None]  # told a task's name and the share of it that is done
UNNAMED = "(all)"  # the placement of a log with no such column
DAY = 86_400


@dataclass(frozen=True)
class Log:
    paths: list[Path]
    placements: list[str]  # sorted by exchange, then by name
    exchanges: list[str]
    exchange_of: Ints  # for each placement, an index into `exchanges`
    rows: int
    timed: bool  # if not, rows are spread evenly from time 0
    named: bool  # whether every file has a placement column
    start: float
    end: float
    census: Census
    notes: list[str]  # what was assumed or set aside, for the user to see
    _spool: Spool
    _ranks: Ints

    def batches(self, size: int = 65_536) -> Iterator[Records]:
        """`AUCTION` records by time, then in the order given. May be called again and again."""
        for start in range(0, self.rows, size):
            auctions = self._spool.read(start, start + size)
            auctions["placement"] = self._ranks[auctions["placement"]]
            if not self.timed:
                auctions["time"] = (start + np.arange(len(auctions))) * (self.end / self.rows)
            if self.census.price_is_paid:
                won = auctions["won"]
                auctions["low"][won], auctions["high"][won] = 0, auctions["bid"][won]
            yield auctions


@contextmanager
def read_logs(
    paths: Sequence[Path], options: LogOptions | None = None, progress: Progress | None = None
) -> Iterator[Log]:
    """Every row is checked on entry, so a bad one raises `UserError` before any work is done."""
    with closing(Spool(AUCTION)) as spool:
        reader = _Reader(spool, options or LogOptions())
        for source, path in enumerate(paths):
            for share in reader.read(path, source):
                if progress:
                    progress("Reading", (source + share) / len(paths))
        yield reader.finish(list(paths))


class _Reader:
    def __init__(self, spool: Spool, options: LogOptions) -> None:
        self._spool, self._options = spool, options
        self._ids: dict[tuple[str, str], int] = {}
        self._census = Census()
        self._seen: set[Path] = set()
        self._timed: dict[bool, Path] = {}
        self._named = self._in_order = True
        self._start, self._end = np.inf, -np.inf

    def read(self, path: Path, source: int) -> Iterator[float]:
        """Yields the share of the file that has been read."""
        if path.resolve() in self._seen:
            raise LogError(path, "is named twice")
        self._seen.add(path.resolve())
        file, last = LogFile(path, self._options), None
        for frame in file.frames():
            if frame.height:
                try:
                    last = parse_cells(frame, self._options)
                    self._add(last, source)
                except Fault as error:
                    raise file.error(str(error), error.line) from None
            yield file.share_read
        if last is None:
            return
        name = last["placement"][-1] if "placement" in last else ""
        if re.fullmatch(r"(?i)(grand )?totals?:?|sum", name):
            raise file.error(
                f"{excerpt(name)} looks like a row of totals; remove it", last["line"][-1]
            )
        self._named &= "placement" in last
        self._timed["time" in last] = path
        if len(self._timed) > 1:
            raise LogError(
                self._timed[False],
                f"has no time column but {self._timed[True]} has; "
                "to take all rows in the order given, pass --column time=",
            )

    def _add(self, frame: pl.DataFrame, source: int) -> None:
        auctions = interpret(frame, self._census)
        defaults = {"exchange": self._options.exchange, "placement": UNNAMED}
        keys = frame.with_columns(
            **{role: pl.lit(name) for role, name in defaults.items() if role not in frame}
        ).select("exchange", "placement")
        distinct, ids = keys.unique(), self._ids
        numbers = pl.Series([ids.setdefault(key, len(ids)) for key in distinct.iter_rows()])
        joined = keys.join(
            distinct.with_columns(id=numbers), on=keys.columns, maintain_order="left"
        )
        auctions["placement"], auctions["source"] = joined["id"].to_numpy(), source
        times = auctions["time"]
        self._in_order &= bool(times[0] >= self._end and (times[1:] >= times[:-1]).all())
        self._start, self._end = min(self._start, times.min()), max(self._end, times.max())
        self._spool.append(auctions)

    def finish(self, paths: list[Path]) -> Log:
        rows, timed, census = self._spool.count, True in self._timed, self._census
        if not rows:
            raise UserError(f"{', '.join(map(str, paths))}: no auctions below the header")
        if not self._options.time_format and (spelling := date_lookalike(self._start, self._end)):
            raise LogError(
                self._timed[True],
                "its times could be dates or counts of seconds; "
                f"pass --time-format {spelling} or --time-format unix",
            )
        if not self._in_order:
            self._spool.sort("time")
        hours = self._options.hours
        end = float(self._end if timed else hours * 3600 if hours else min(rows, DAY))
        keys = sorted(self._ids)
        exchanges = {name: at for at, name in enumerate(dict.fromkeys(key[0] for key in keys))}
        return Log(
            paths=paths,
            placements=[name for _, name in keys],
            exchanges=list(exchanges),
            exchange_of=np.array([exchanges[exchange] for exchange, _ in keys]),
            rows=rows,
            timed=timed,
            named=self._named,
            start=float(self._start),
            end=end,
            census=replace(census, priced_wins=0) if census.price_is_paid else census,
            notes=list(self._notes(timed, end)),
            _spool=self._spool,
            _ranks=np.argsort([self._ids[key] for key in keys]),
        )

    def _notes(self, timed: bool, end: float) -> Iterator[str]:
        if not timed:
            yield f"No time column: rows are taken in order, over {timedelta(seconds=round(end))}."
        if not self._named:
            yield f"No placement column: those rows count as one placement, {UNNAMED}."
        if self._census.price_is_paid:
            yield (
                "On wins the price equals the bid, so it is taken as the price paid and not as the "
                "minimum bid to win. If it is that minimum, pass --column min_to_win=NAME."
            )
        elif count := self._census.impossible_prices:
            yield (
                f"Rows with a price above a winning bid or below a losing one: {count:,}. "
                "Their outcomes are kept and their prices are not."
            )
