"""CSV and its like, with each row's line number."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TextIO

import polars as pl

from bidshade.offline.logs import blocks
from bidshade.offline.logs.blocks import Lines, RawTable
from bidshade.offline.logs.columns import known_names, plain
from bidshade.offline.logs.options import LogOptions
from bidshade.offline.logs.problems import Fault

SEPARATORS = ",\t;|\x01"  # the last is Hive's
_NUMBER = re.compile(r"\s*-?\d+([.,]\d+)?\s*")


@dataclass(frozen=True)
class _Header:
    line: int  # 0 if there is none
    separator: str
    names: list[str]


def delimited_table(text: TextIO, top: list[str], options: LogOptions) -> RawTable:
    header = _find_header(top, options)
    return RawTable(header.names, partial(_blocks, text, header), header.line)


def _blocks(text: TextIO, header: _Header, wanted: Sequence[int]) -> Iterator[pl.DataFrame]:
    plain_header = header.separator.join(f"c{at}" for at in range(len(header.names))) + "\n"
    source = Lines(text)
    source.take(header.line)
    while lines := source.take(blocks.BLOCK):
        if not _is_regular(pl.Series(lines), header):
            yield _irregular(lines, source, header, wanted)
            continue
        cells = pl.read_csv(
            (plain_header + "".join(lines)).encode(),
            separator=header.separator,
            columns=[f"c{at}" for at in sorted(wanted) or [0]],
            infer_schema=False,
        )
        cells = cells.rename(lambda name: name[1:])
        yield cells.with_row_index("line", source.taken - len(lines) + 1)


def _is_regular(lines: pl.Series, header: _Header) -> bool:
    """Whether each line is one whole row that holds something."""
    gap = rf"\x{ord(header.separator):02x}"
    quoted = r'"(?:[^"]|"")*"'
    cell = rf'(?:{quoted}|[^"{gap}]*)'
    whole = lines.str.contains(rf'[^\s"{gap}]')
    if lines.str.contains('"', literal=True).any():
        whole &= lines.str.contains(rf"^{cell}(?:{gap}{cell})*\n?$")
        lines = lines.str.replace_all(quoted, "")
    gaps = lines.str.count_matches(header.separator, literal=True)
    return (whole & (gaps == len(header.names) - 1)).all()


def _irregular(
    lines: list[str], source: Lines, header: _Header, wanted: Sequence[int]
) -> pl.DataFrame:
    """A block with blank, short or multi-line rows, which polars would pad or miscount."""
    first, width = source.taken - len(lines) + 1, len(header.names)
    rest_of_last_row = iter(lambda: "".join(source.take(1)), "")
    reader = csv.reader(
        chain(lines, rest_of_last_row),
        delimiter=header.separator,
        skipinitialspace=header.separator != " ",
        strict=True,
    )
    last_named = max((at for at, name in enumerate(header.names) if name.strip()), default=0)
    rows: list[list[object]] = []
    while reader.line_num < len(lines):
        line = first + reader.line_num
        try:
            row = next(reader)
        except csv.Error as error:
            raise Fault(f"has a quote that is misplaced or never closed ({error})", line) from None
        spanned = lines[line - first : reader.line_num]
        if spanned[1:] and all(one.count(header.separator) == width - 1 for one in spanned):
            raise Fault("has a stray quote, which would swallow the rows below it", line)
        if not "".join(row).strip():
            continue
        if len(row) <= last_named or "".join(row[width:]).strip():
            fault = f"has {len(row)} fields, but the header has {width}"
            rows.append([line, fault, *[None] * len(wanted)])
        else:
            rows.append([line, None, *(row[at] for at in wanted)])
    schema = {"line": pl.UInt32, "fault": pl.String} | dict.fromkeys(map(str, wanted), pl.String)
    return pl.DataFrame(rows, schema, orient="row")


def _find_header(top: list[str], options: LogOptions) -> _Header:
    """The first line and separator that give the most known names. Titles may lie above it."""
    readings = [
        _Header(number, separator, names)
        for number, line in enumerate(top, 1)
        for separator in options.separator or SEPARATORS
        for names in csv.reader(
            [line[:100_000]], delimiter=separator, skipinitialspace=separator != " "
        )
    ]
    if options.no_header:
        return _positions(readings)
    known = known_names(options)

    def likeness(reading: _Header) -> tuple[int, bool, int]:
        # A row of data may hold a word such as "bid", but it holds numbers too.
        names = len(known.intersection(map(plain, reading.names))) - _has_numbers(reading)
        return max(names, 0), len(reading.names) > 1, len(reading.names)

    header = max(readings, key=likeness)
    if len(header.names) == 1 and not options.separator:
        marks = Counter(re.findall(r"[ !#$%&*+/:=@^~]", header.names[0])).most_common(1)
        if marks and marks[0][1] > 1:
            cause = f"has one column; if {marks[0][0]!r} divides its cells, pass it as --separator"
            raise Fault(cause, header.line, {"separator": marks[0][0]})
    if _has_numbers(header) and not likeness(header)[0]:
        cause = "holds numbers where a header would hold names; if there is none, pass --no-header"
        raise Fault(cause, header.line, {"no_header": True})
    return header


def _has_numbers(reading: _Header) -> bool:
    return any(map(_NUMBER.fullmatch, reading.names))


def _positions(readings: list[_Header]) -> _Header:
    """Cells may hold commas, so the separator is the one that splits every line most evenly."""
    widths: dict[str, list[int]] = {}
    for reading in readings:
        if reading.names:
            widths.setdefault(reading.separator, []).append(len(reading.names))

    def evenness(separator: str) -> tuple[bool, bool, bool, int]:
        counts = widths[separator]
        return counts[0] > 1, len(set(counts)) == 1, separator != ",", counts[0]

    separator = max(widths, key=evenness)
    return _Header(0, separator, [str(at + 1) for at in range(widths[separator][0])])
