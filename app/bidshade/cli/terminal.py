"""Prints lines, tables and figures. Users' text is never markup or a terminal's command."""

import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import rich.box
import rich.console
import rich.table
from rich.text import Text

from bidshade.core.text import NOTHING, printable


def _shown(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return printable(text).encode(encoding, "backslashreplace").decode(encoding)


def say(*lines: str) -> None:
    for line in lines:
        print(_shown(line), flush=True)


def print_table(
    head: Sequence[str], rows: Iterable[Sequence[str]], title: str = "", text_columns: int = 1
) -> None:
    """The first `text_columns` are aligned left, and the others right."""
    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for at, name in enumerate(head):
        grid.add_column(Text(_shown(name)), justify="left" if at < text_columns else "right")
    for row in rows:
        grid.add_row(*(Text(_shown(cell)) for cell in row))
    say("", *([title] if title else []))
    # Wider than any table, since a narrow terminal would otherwise cut digits off.
    rich.console.Console(width=10_000).print(grid)


def percent(share: float | None, sign: str = "") -> str:
    return NOTHING if share is None else f"{share:{sign}.1%}"


def moment(seconds: float | None) -> str:
    if seconds is None:
        return NOTHING
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"
