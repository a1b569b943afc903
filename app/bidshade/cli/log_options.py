"""The options and the progress bar of every command that reads auction logs."""

import argparse
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import rich.console
import rich.progress

from bidshade.core.schemas import LONGEST_NAME
from bidshade.errors import UserError
from bidshade.offline.logs import LogOptions, Progress
from bidshade.offline.logs.columns import NAMES


def add_log_arguments(parser: argparse.ArgumentParser, required: bool = True) -> None:
    """Adds the files as `logs`, and the options that `log_options` collects."""
    parser.add_argument(
        "logs",
        nargs="+" if required else "*",
        type=Path,
        metavar="LOG",
        help="CSV, TSV, JSON Lines or Parquet, compressed or not",
    )
    group = parser.add_argument_group("reading logs")
    group.add_argument(
        "--column",
        action="append",
        default=[],
        type=_mapping,
        metavar="ROLE=NAME",
        help=f"take a role ({', '.join(NAMES)}) from this column, or with no name from none",
    )
    group.add_argument(
        "--exchange",
        default=LogOptions.exchange,
        type=_exchange,
        help="the exchange of rows that name none (default: %(default)s)",
    )
    group.add_argument(
        "--time-format",
        metavar="FORMAT",
        help="unix, spreadsheet, or a pattern such as '%%d/%%m/%%Y %%H:%%M'",
    )
    group.add_argument("--decimal-comma", action="store_true", help="numbers are like 1.234,5")
    group.add_argument(
        "--encoding", default=LogOptions.encoding, type=_encoding, help="default: UTF-8"
    )
    group.add_argument(
        "--hours",
        type=_hours,
        help="how long a log with no times took (default: a second a row, up to a day)",
    )


def log_options(arguments: argparse.Namespace) -> LogOptions:
    return LogOptions(
        columns=dict(arguments.column),
        exchange=arguments.exchange,
        time_format=arguments.time_format,
        decimal_comma=arguments.decimal_comma,
        encoding=arguments.encoding,
        hours=arguments.hours,
    )


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar for each task, on standard error if that is a terminal."""
    console = rich.console.Console(stderr=True)
    tasks: dict[str, rich.progress.TaskID] = {}
    with rich.progress.Progress(
        console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as bars:

        def show(task: str, share: float) -> None:
            if task not in tasks:
                tasks[task] = bars.add_task(task, total=1)
            bars.update(tasks[task], completed=share)

        yield show


def _mapping(text: str) -> tuple[str, str]:
    role, equals, name = text.partition("=")
    if not equals or role not in NAMES:
        raise argparse.ArgumentTypeError(f"must be ROLE=NAME, with a role of {', '.join(NAMES)}")
    return role, name


def _exchange(name: str) -> str:
    if not 0 < len(name) <= LONGEST_NAME:
        raise argparse.ArgumentTypeError(f"must have 1 to {LONGEST_NAME} characters")
    return name


def _encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is not a text encoding") from None
    return name


def _hours(text: str) -> float:
    if not 0 < float(text) <= 100_000:
        raise argparse.ArgumentTypeError("must be above 0 and at most 100,000")
    return float(text)


def check_report(report: Path, logs: list[Path]) -> None:
    """Before the long work. `--report *.csv` must not write over the first log."""
    if report.suffix.lower() not in (".html", ".htm") or report.resolve() in map(
        Path.resolve, logs
    ):
        raise UserError(f"--report {report}: give a name that ends in .html and is not a log's")
    if report.is_dir() or not report.parent.is_dir():
        raise UserError(f"--report {report}: not a file in a folder that exists")
