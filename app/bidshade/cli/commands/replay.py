"""`bidshade replay`: what shading would have saved on the user's own logs."""

import argparse
import gc
import os
import sys
from pathlib import Path
from typing import get_args

from bidshade.cli.log_options import (
    add_feature_argument,
    add_log_arguments,
    check_report,
    open_logs,
    progress_bar,
)
from bidshade.cli.options import add_settings, learner_flags, whole_number
from bidshade.cli.terminal import print_table, say
from bidshade.core.money import Unit
from bidshade.core.options import LearnerName, LearnerOptions
from bidshade.models import make_learner
from bidshade.offline.replay import Replay, replay, summary
from bidshade.offline.replay.answer import UNITS, answers
from bidshade.offline.replay.as_json import json_pieces
from bidshade.offline.replay.report import write_report
from bidshade.settings import load_settings

TOP_IN_TERMINAL, TOP_IN_REPORT = 10, 100
MOST_THREADS = 4  # a step of a replay has too little work for more


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_log_arguments(parser)
    add_feature_argument(parser)
    parser.add_argument(
        "--learner",
        action="append",
        choices=get_args(LearnerName),
        help="may be given more than once (default: all)",
    )
    parser.add_argument(
        "--unit",
        choices=UNITS,
        default="cpm",
        help="what the log's prices are, to turn them into money (default: %(default)s)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of tables")
    parser.add_argument("--report", type=Path, metavar="FILE.html", help="also write a page")
    parser.add_argument(
        "--top",
        type=whole_number(),
        metavar="N",
        help=f"list the N busiest placements (default: {TOP_IN_TERMINAL}; "
        f"{TOP_IN_REPORT} in a report; all in JSON)",
    )
    parser.add_argument(
        "--seed", type=whole_number(), default=0, help="for exploration (default: 0)"
    )
    parser.add_argument(
        "--no-prices",
        action="store_true",
        help="tell learners only won or lost, as on an exchange that reports no minimum bid to win",
    )
    add_settings(parser, LearnerOptions.model_fields)


def run(arguments: argparse.Namespace) -> None:
    top, report, unit = arguments.top, arguments.report, arguments.unit
    if report:
        check_report(report, arguments.logs)
    settings = load_settings(**learner_flags(arguments))
    names = dict.fromkeys(arguments.learner or get_args(LearnerName))
    gc.freeze()  # or collections, and the one at exit too, would walk all that was imported
    threads = min(os.cpu_count() or 1, MOST_THREADS)
    with (
        progress_bar() as progress,
        open_logs(arguments, progress) as log,
    ):
        learners = [make_learner(name, settings, threads) for name in names]
        result = replay(log, learners, arguments.seed, not arguments.no_prices, progress)
    if report:
        write_report(report, result, unit, TOP_IN_REPORT if top is None else top)
    if arguments.json:
        sys.stdout.buffer.writelines(json_pieces(result, unit, top))
    else:
        _print(result, unit, TOP_IN_TERMINAL if top is None else top)


def _print(result: Replay, unit: Unit, top: int) -> None:
    say(*summary.opening(result, unit), "", summary.log_summary(result), *result.log.notes)
    tables = [*map(summary.change_table, answers(result, unit)), summary.total_table(result)]
    if len(result.log.placements) > 1 and top:
        tables.append(summary.placement_table(result, top))
    for table in tables:
        print_table(table.head, table.rows, table.caption, table.text_columns)
    say("", *summary.remarks(result))
