"""Delimited text and JSON Lines, a block of lines at a time, with each row's line number."""

import csv
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from typing import TextIO

import msgspec
import polars as pl

from bidshade.offline.logs.columns import find_columns, header_likeness
from bidshade.offline.logs.options import Fault

BLOCK = 32_768  # lines or rows in a frame
BLOCK_CHARACTERS = 1 << 24  # a block of long lines ends at about this size
HEADER_WITHIN = 100  # lines
SEPARATORS = ",\t;|"


class _Lines:
    """A text from its start."""

    def __init__(self, text: TextIO) -> None:
        text.seek(0)
        self._text = text
        self.taken = 0

    def take(self, count: int) -> list[str]:
        lines: list[str] = []
        size = 0
        try:
            while len(lines) < count and size < BLOCK_CHARACTERS:
                before = len(lines)
                lines.extend(islice(self._text, min(count - before, 256)))
                if len(lines) == before:
                    break
                size += sum(map(len, lines[before:]))
        except UnicodeError as error:
            line = self.taken + len(lines) + 1
            if isinstance(error, UnicodeDecodeError):
                line += error.object.count(b"\n", 0, error.start)
            raise Fault(
                f"is not {self._text.encoding.removesuffix('-sig')} text; name its encoding, "
                "as in --encoding cp1252 or --encoding utf-16",
                line,
            ) from None
        self.taken += len(lines)
        return lines


def text_frames(text: TextIO, mapped: Mapping[str, str]) -> Iterator[pl.DataFrame]:
    top = _Lines(text).take(HEADER_WITHIN)
    start = "".join(top).lstrip()
    if not start:
        raise Fault("is empty")
    if re.match(r"\[\s*\{", start):
        raise Fault("is a JSON array; save it as JSON Lines, one object a line")
    objects = sum(line.lstrip().startswith('{"') for line in top)
    return (
        _json(text, mapped)
        if start[0] == "{" or 2 * objects > len(top)
        else _delimited(text, top, mapped)
    )


def _json(text: TextIO, mapped: Mapping[str, str]) -> Iterator[pl.DataFrame]:
    # Writers leave out null fields, so only the whole file tells which columns it has.
    keys: dict[str, object] = {}
    decode = msgspec.json.Decoder(dict[str, object]).decode
    for block in _filled_lines(text):
        for number, line in block.iter_rows():
            try:
                keys.update(decode(line))
            except (msgspec.MsgspecError, RecursionError) as error:
                raise Fault(f"is not one JSON object: {error}", number) from None
    header = list(keys)
    found = {role: header[at] for role, at in find_columns(header, mapped).items()}
    schema = dict.fromkeys(found.values(), pl.String)
    for block in _filled_lines(text):
        cells = pl.read_ndjson(block["text"].str.join().item().encode(), schema=schema)
        yield pl.DataFrame({"line": block["line"]} | {r: cells[key] for r, key in found.items()})


def _filled_lines(text: TextIO) -> Iterator[pl.DataFrame]:
    source = _Lines(text)
    while lines := source.take(BLOCK):
        # Python writes a missing number as NaN, which is not JSON.
        strict = pl.Series(lines).str.replace_all(r'(\w"\s*:\s*)NaN\b', "${1}null")
        block = pl.DataFrame({"text": strict}).with_row_index("line", source.taken - len(lines) + 1)
        if (block := block.filter(pl.col("text").str.contains(r"\S"))).height:
            yield block


@dataclass(frozen=True)
class _Header:
    line: int
    separator: str
    names: list[str]


def _delimited(text: TextIO, top: list[str], mapped: Mapping[str, str]) -> Iterator[pl.DataFrame]:
    header = _find_header(top, mapped)
    try:
        found = find_columns(header.names, mapped)
    except Fault as fault:
        raise Fault(str(fault), header.line) from None
    plain_header = header.separator.join(map(str, range(len(header.names)))) + "\n"
    source = _Lines(text)
    source.take(header.line)
    while lines := source.take(BLOCK):
        if not _is_regular(pl.Series(lines), header):
            yield _irregular(lines, source, header, found)
            continue
        cells = pl.read_csv(
            (plain_header + "".join(lines)).encode(),
            separator=header.separator,
            columns=[str(at) for at in sorted(set(found.values()))],
            infer_schema=False,
        )
        cells = cells.select(**{role: str(at) for role, at in found.items()})
        yield cells.with_row_index("line", source.taken - len(lines) + 1)


def _is_regular(lines: pl.Series, header: _Header) -> bool:
    """Whether each line is one whole row that holds something."""
    gap = rf"\x{ord(header.separator):02x}"
    quoted = r'"(?:[^"]|"")*"'
    cell = rf'(?:{quoted}|[^"{gap}]*)'
    gaps = lines.str.replace_all(quoted, "").str.count_matches(header.separator, literal=True)
    return (
        (gaps == len(header.names) - 1)
        & lines.str.contains(rf"^{cell}(?:{gap}{cell})*\n?$")
        & lines.str.contains(rf'[^\s"{gap}]')
    ).all()


def _irregular(
    lines: list[str], source: _Lines, header: _Header, found: Mapping[str, int]
) -> pl.DataFrame:
    """A block with blank, short or multi-line rows, which polars would pad or miscount."""
    first, width = source.taken - len(lines) + 1, len(header.names)
    rest_of_last_row = iter(lambda: "".join(source.take(1)), "")
    reader = csv.reader(
        chain(lines, rest_of_last_row),
        delimiter=header.separator,
        skipinitialspace=True,
        strict=True,
    )
    last_named = max(at for at, name in enumerate(header.names) if name.strip())
    numbers, rows = [], []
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
            raise Fault(f"has {len(row)} fields, but the header has {width}", line)
        numbers.append(line)
        rows.append([row[at] for at in found.values()])
    cells = pl.DataFrame(rows, dict.fromkeys(found, pl.String), orient="row")
    return cells.with_columns(line=pl.Series(numbers, dtype=pl.UInt32))


def _find_header(top: list[str], mapped: Mapping[str, str]) -> _Header:
    """The first line and separator that give the most known names. Titles may lie above it."""
    readings = [
        _Header(number, separator, names)
        for number, line in enumerate(top, 1)
        for separator in SEPARATORS
        for names in csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True)
    ]
    return max(readings, key=lambda one: (header_likeness(one.names, mapped), len(one.names)))
