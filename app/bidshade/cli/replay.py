"""`bidshade replay`: what shading would have saved on the user's own logs."""

import argparse
import sys
from pathlib import Path
from typing import get_args

import rich.box
import rich.console
import rich.table

from bidshade.cli.log_options import add_log_arguments, log_options, progress_bar
from bidshade.cli.options import add_settings
from bidshade.core.options import LearnerName, LearnerOptions
from bidshade.errors import UserError
from bidshade.learners import make_learner
from bidshade.offline.charts import Table
from bidshade.offline.charts.text import printable
from bidshade.offline.logs import read_logs
from bidshade.offline.replay import Replay, replay, summary
from bidshade.offline.replay.as_json import json_pieces
from bidshade.offline.replay.report import write_report
from bidshade.settings import load_settings

TOP_IN_TERMINAL, TOP_IN_REPORT = 10, 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_log_arguments(parser)
    parser.add_argument(
        "--learner",
        action="append",
        choices=get_args(LearnerName),
        help="may be given more than once (default: all)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of tables")
    parser.add_argument("--report", type=Path, metavar="FILE.html", help="also write a page")
    parser.add_argument(
        "--top",
        type=_count,
        metavar="N",
        help=f"list the N busiest placements (default: {TOP_IN_TERMINAL}; "
        f"{TOP_IN_REPORT} in a report; all in JSON)",
    )
    parser.add_argument("--seed", type=_count, default=0, help="for exploration (default: 0)")
    parser.add_argument(
        "--no-prices",
        action="store_true",
        help="tell learners only won or lost, as on an exchange that reports no minimum bid to win",
    )
    add_settings(parser, LearnerOptions.model_fields)


def run(arguments: argparse.Namespace) -> None:
    top, report = arguments.top, arguments.report
    if report:
        _check_report(report, arguments.logs)
    settings = load_settings(
        **{
            name: text
            for name, text in vars(arguments).items()
            if name in LearnerOptions.model_fields
        }
    )
    names = dict.fromkeys(arguments.learner or get_args(LearnerName))
    with (
        progress_bar() as progress,
        read_logs(arguments.logs, log_options(arguments), progress) as log,
    ):
        learners = [make_learner(name, settings) for name in names]
        result = replay(log, learners, arguments.seed, not arguments.no_prices, progress)
    if report:
        write_report(report, result, TOP_IN_REPORT if top is None else top)
    if arguments.json:
        sys.stdout.buffer.writelines(json_pieces(result, top))
    else:
        _print(result, TOP_IN_TERMINAL if top is None else top)


def _check_report(report: Path, logs: list[Path]) -> None:
    """Before the long work. `--report *.csv` must not write over the first log."""
    if report.suffix.lower() not in (".html", ".htm") or report.resolve() in map(
        Path.resolve, logs
    ):
        raise UserError(f"--report {report}: give a name that ends in .html and is not a log's")
    if report.is_dir() or not report.parent.is_dir():
        raise UserError(f"--report {report}: not a file in a folder that exists")


def _print(result: Replay, top: int) -> None:
    console = rich.console.Console(markup=False, emoji=False, highlight=False)
    console.print(summary.opening(result), *summary.verdicts(result), sep="\n")
    _print_table(console, summary.total_table(result))
    if len(result.log.placements) > 1 and top:
        _print_table(console, summary.placement_table(result, top))
    for remark in summary.remarks(result):
        console.print(remark)


def _print_table(console: rich.console.Console, table: Table) -> None:
    grid = rich.table.Table(
        title=table.caption,
        title_justify="left",
        box=rich.box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )
    for at, name in enumerate(table.head):
        grid.add_column(name, justify="left" if at < table.text_columns else "right")
    for row in table.rows:
        cells = (printable(cell, 40).encode(console.encoding, "backslashreplace") for cell in row)
        grid.add_row(*(cell.decode(console.encoding) for cell in cells))
    # At its full width, since a narrow terminal would otherwise cut digits off.
    grid.width = console.measure(grid, options=console.options.update_width(1000)).maximum
    console.print("", grid, "", crop=False)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError("must be a whole number, 0 or more")
    return int(text)
