"""A report of savings as JSON or CSV, a slice at a time."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from msgspec import Struct, json

from bidshade.core.arrays import Floats
from bidshade.operations.pauses import SLICE, pause
from bidshade.operations.savings import Table
from bidshade.state.savings_tally import MEASURES

COUNTS = ("bids", "wins", "actions")
_PLAIN = re.compile(r"\w[\w.:+-]*")
# A spreadsheet runs a cell that begins so, unless it is only a number.
_FORMULA = re.compile(r"(?!-\d+$)(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])")


class Row(Struct, gc=False):
    keys: tuple[str | None, ...]
    currency: str
    bids: int
    wins: int
    spend: float
    savings: float
    surplus: float
    actions: int
    revenue: float


def as_json(table: Table, as_of: float) -> bytes:
    totals = (_numbers(sums[:, None]) for sums in table.totals.values())
    head = {
        "by": table.by,
        "start": table.period.start,
        "end": table.period.end,
        "tz": str(table.period.zone),
        "as_of": as_of,
        "labels": table.labels,
        "notes": table.notes,
        "totals": [
            Row((), currency, *(column[0] for column in columns))
            for currency, columns in zip(table.totals, totals, strict=True)
        ],
        "row_count": table.row_count,
    }
    pieces = []
    for (*keys, currencies), numbers in _slices(table, lambda text: text):
        named = zip(*keys, strict=True) if keys else [()] * len(currencies)
        pieces.append(json.encode(list(map(Row, named, currencies, *numbers)))[1:-1])
    return b'%b,"rows":[%b]}' % (json.encode(head)[:-1], b",".join(pieces))


def as_csv(table: Table) -> bytes:
    """The currency is the last column."""
    pieces = [",".join(map(_cell, [*table.by, *MEASURES, "currency"])).encode() + b"\r\n"]
    for (*keys, currencies), numbers in _slices(table, _cell):
        # JSON's numbers are CSV's too, and are written ten times as fast.
        figures = json.encode(list(zip(*numbers, strict=True))).decode()[2:-2].split("],[")
        lines = map(",".join, zip(*keys, figures, currencies, strict=True))
        pieces.append("\r\n".join([*lines, ""]).encode())
    return b"".join(pieces)


def _cell(text: str | None) -> str:
    if not text or _PLAIN.fullmatch(text):
        return text or ""
    line = io.StringIO()
    # Quoted even with no comma, since some spreadsheets split at semicolons or tabs.
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(["'" * bool(_FORMULA.match(text)) + text])
    return line.getvalue().removesuffix("\r\n")


def _slices(
    table: Table, spell: Callable[[str | None], str | None]
) -> Iterator[tuple[list[list[Any]], list[list[Any]]]]:
    """Columns of keys and of numbers."""
    keys = [(_spelt(texts, spell), rows) for texts, rows in table.keys]
    for start in range(0, table.sums.shape[1], SLICE):
        some = slice(start, start + SLICE)
        yield [texts[rows[some]].tolist() for texts, rows in keys], _numbers(table.sums[:, some])
        pause()


def _spelt(texts: Sequence[str | None], spell: Callable[[str | None], str | None]) -> np.ndarray:
    spelt = np.empty(len(texts), object)
    for start in range(0, len(texts), SLICE):
        spelt[start : start + SLICE] = list(map(spell, texts[start : start + SLICE]))
        pause()
    return spelt


def _numbers(sums: Floats) -> list[list[Any]]:
    return [
        (np.rint(row).astype(np.int64) if name in COUNTS else row.round(12) + 0.0).tolist()
        for name, row in zip(MEASURES, sums, strict=True)
    ]
