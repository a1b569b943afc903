"""Turns cells into names, prices and outcomes, and says which cells are wrong."""

import re
from collections.abc import Iterable

import polars as pl

from bidshade.core.schemas import HIGHEST_PRICE, LONGEST_NAME
from bidshade.offline.logs.options import LogOptions
from bidshade.offline.logs.problems import UNKNOWN, BadCells

_NOTHING = ["", "na", "n/a", "nan", "null", "none", r"\n"]
_OUTCOMES = dict.fromkeys(
    ["true", "t", "yes", "y", "1", "1.0", "won", "win"], True
) | dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "lost", "loss"], False)
_LIKE_A_WIN = re.compile(r"(?i)(bid.?)?(won|win|winner|winning|winning.bid)|imp(ression)?|1|true")
# Every kind of space, with those that have no width.
_SPACES = " \t\n\r\x0b\x0c\x85\xa0\u1680\u2028\u2029\u202f\u205f\u2060\u3000\ufeff" + "".join(
    map(chr, range(0x2000, 0x200C))
)
_EITHER_MARK = r"^[1-9]\d{0,2}[.,]\d{3}$"  # 1,234 and 1.234 may be a thousand or one

Parsed = tuple[pl.Series, list[BadCells]]


def as_text(cells: pl.Series) -> pl.Series:
    text = cells.cast(pl.String).str.strip_chars(_SPACES).fill_null("")
    return text.str.strip_suffix(".0") if cells.dtype.is_float() else text  # pandas's integer ids


def is_empty(cells: pl.Series, options: LogOptions) -> pl.Series:
    empty = as_text(cells).str.to_lowercase().is_in([*_NOTHING, *map(str.lower, options.empty)])
    return empty | _parsed(cells, options).is_in(_no_numbers(options)) if options.empty else empty


def names(role: str, cells: pl.Series) -> Parsed:
    text = as_text(cells)
    too_long = text.str.len_chars() > LONGEST_NAME
    return text, [BadCells(role, f"is longer than {LONGEST_NAME} characters", too_long, text)]


def categories(role: str, cells: pl.Series) -> Parsed:
    """Spelled as the service spells a request's booleans and integers."""
    text, faults = names(role, cells)
    if cells.dtype.is_float():
        cause = "has a fraction; put it in a band, as with --feature 'NAME=FLOOR(COLUMN)'"
        faults.append(BadCells(role, cause, cells.fill_nan(None) % 1 != 0, cells, {}))
    spellings = dict.fromkeys(["NULL", "null", "NaN", r"\N"], "")
    spellings |= {word: word.lower() for word in ("True", "TRUE", "False", "FALSE")}
    return text.replace(spellings), faults


def outcomes(cells: pl.Series, options: LogOptions) -> Parsed:
    text = as_text(cells)
    words = text.str.to_lowercase()
    if options.won_words:
        wins = [word.strip().lower().removesuffix(".0") for word in options.won_words]
        return words.str.strip_suffix(".0").is_in(wins), []
    won = words.replace_strict(_OUTCOMES, default=None, return_dtype=pl.Boolean)
    wrong = won.is_null() & ~words.is_in(_NOTHING)
    if not wrong.any():
        return won, []
    likely = [word for word in text.unique().sort() if _LIKE_A_WIN.fullmatch(word)]
    cause = "is not true, false, 1 or 0; say which words are wins with --won-words"
    return won, [BadCells("won", cause, wrong, cells, {"won_words": likely or [UNKNOWN]})]


def has_decimal_commas(columns: Iterable[pl.Series]) -> bool:
    """Whether some numbers can only be read with a decimal comma, and none only with a point."""
    texts = [as_text(column) for column in columns if column.dtype == pl.String]
    text = pl.concat([pl.Series(dtype=pl.String), *texts])
    text = text.filter(text.str.contains("[.,]") & ~text.str.contains(_EITHER_MARK))
    commas = text.str.contains(r"^-?(\d*|\d{1,3}([.\s']\d{3})+),\d+([eE][-+]?\d+)?$")
    return commas.any() and not text.str.contains(r"^-?[\d,\s']*\.\d+([eE][-+]?\d+)?$").any()


def numbers(cells: pl.Series, options: LogOptions) -> pl.Series:
    """Null where a cell is empty or not a number."""
    found = _parsed(cells, options)
    return found.set(found.is_in(_no_numbers(options)), None) if options.empty else found


def _no_numbers(options: LogOptions) -> list[float]:
    marks = pl.Series(options.empty, dtype=pl.String).cast(pl.Float64, strict=False)
    return marks.drop_nulls().to_list()


def _parsed(cells: pl.Series, options: LogOptions) -> pl.Series:
    if cells.dtype == pl.Float64 or cells.dtype.is_integer():
        return cells.cast(pl.Float64).fill_nan(None)
    if cells.dtype == pl.String and not options.decimal_comma:
        plain = cells.cast(pl.Float64, strict=False)
        if plain.null_count() == cells.null_count():
            return plain.fill_nan(None)
    text = as_text(cells)  # by way of text, a float32 or a decimal gives what a CSV of it would
    if options.decimal_comma and cells.dtype == pl.String:
        text = _ungrouped(text, r"[.\s']", r"(,\d*)?")
        text = text.set(text.str.contains(".", literal=True), "?").str.replace(",", ".")
    elif text.str.contains(r"[,\s']").any():
        text = _ungrouped(text, r"[,\s']", r"\.\d*")  # 1,234 alone could be either
    return text.cast(pl.Float64, strict=False).fill_nan(None)


def _ungrouped(text: pl.Series, mark: str, fraction: str) -> pl.Series:
    grouped = text.str.contains(rf"^[1-9]\d{{0,2}}({mark}\d{{3}})+{fraction}$")
    return text.str.replace_all(mark, "").zip_with(grouped, text)


def number_faults(
    role: str, cells: pl.Series, parsed: pl.Series, options: LogOptions
) -> list[BadCells]:
    wrong = parsed.is_null() & ~is_empty(cells, options)
    if options.decimal_comma:
        return [BadCells(role, "is not a number with a decimal comma", wrong, cells)]
    if not wrong.any():
        return []
    comma = as_text(cells).str.contains(r"^[\d.\s']*\d,[\d,]+$")
    either = (
        "has a comma; pass --decimal-comma if it marks decimals, "
        "or save the file without thousands separators"
    )
    return [
        BadCells(role, "is not a number", wrong & ~comma, cells),
        BadCells(role, either, wrong & comma, cells, {"decimal_comma": True}),
    ]


def prices(role: str, cells: pl.Series, options: LogOptions) -> Parsed:
    found = numbers(cells, options) + 0.0  # no negative zero
    faults = [BadCells(role, f"is above {HIGHEST_PRICE:g}", found > HIGHEST_PRICE, cells)]
    if (negative := found < 0).any():
        marks = found.filter(negative).unique()
        if len(marks) == 1 and role != "value":
            mark = f"{marks[0]:g}"
            cause = f"is negative; if that means none, pass --empty={mark}"
            faults.append(BadCells(role, cause, negative, cells, {"empty": [*options.empty, mark]}))
        else:
            faults.append(BadCells(role, "is negative", negative, cells))
    if found.has_nulls():
        faults += number_faults(role, cells, found, options)
        if role == "value":
            faults.append(BadCells(role, "is missing", is_empty(cells, options), cells))
    return found, faults
