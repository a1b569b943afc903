"""Turns a frame's cells into names, prices, outcomes and times, or says which cell is wrong."""

import re

import polars as pl

from bidshade.core.schemas import HIGHEST_PRICE, LONGEST_NAME
from bidshade.offline.logs.options import Fault, LogOptions, excerpt

_NOTHING = ["", "na", "n/a", "nan", "null", "none", r"\n"]
_OUTCOMES = dict.fromkeys(
    ["true", "t", "yes", "y", "1", "1.0", "won", "win"], True
) | dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "lost", "loss"], False)
_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y")
_CLOCKS = (
    " %H:%M:%S%.f",
    " %H:%M:%S%.f%#z",
    " %H:%M",
    " %H:%M%#z",
    " %I:%M:%S %p",
    " %I:%M %p",
    "",
)
_SPREADSHEET_EPOCH = 25_569  # the day number of 1 January 1970
_LAST_TIME = 7e9  # about the year 2190


def parse_cells(frame: pl.DataFrame, options: LogOptions) -> pl.DataFrame:
    """The same columns with their proper types. Empty optional cells are null."""
    parsed, faults = [], []
    for cells in frame.drop("line").iter_columns():
        role = cells.name
        if cells.dtype.is_nested() or cells.dtype == pl.Duration:
            raise Fault(f"the {role} column holds {excerpt(cells.dtype)}, not plain values")
        if role in ("placement", "exchange"):
            column, problems = _names(cells, options)
        elif role == "won":
            column, problems = _outcomes(cells)
        elif role == "time":
            column, problems = _times(cells, options)
        else:
            column, problems = _prices(cells, options)
        parsed.append(column.alias(role))
        for cause, wrong in problems.items():
            if wrong.any():
                at = wrong.arg_true()[0]
                shown = "" if cells[at] in (None, "") else f" {excerpt(cells[at])}"
                faults.append((frame["line"][at], f"{role}{shown} {cause}"))
    if faults:
        line, cause = min(faults, key=lambda fault: fault[0])
        raise Fault(cause, line)
    return pl.DataFrame([frame["line"], *parsed])


Parsed = tuple[pl.Series, dict[str, pl.Series]]  # a column, and the rows that have each fault


def _text(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String).str.strip_chars().fill_null("")


def _is_empty(cells: pl.Series) -> pl.Series:
    return _text(cells).str.to_lowercase().is_in(_NOTHING)


def _names(cells: pl.Series, options: LogOptions) -> Parsed:
    if cells.dtype.is_float():  # what pandas makes of integer ids
        cells = _text(cells).str.strip_suffix(".0")
    names = _text(cells)
    if cells.name == "exchange":
        names = names.replace("", options.exchange)
    return names, {
        "is empty": names == "",
        f"is longer than {LONGEST_NAME} characters": names.str.len_chars() > LONGEST_NAME,
    }


def _outcomes(cells: pl.Series) -> Parsed:
    words = _text(cells).str.to_lowercase()
    won = words.replace_strict(_OUTCOMES, default=None, return_dtype=pl.Boolean)
    return won, {"is not true, false, 1 or 0": won.is_null() & ~words.is_in(_NOTHING)}


def _numbers(cells: pl.Series, decimal_comma: bool) -> pl.Series:
    """Null where a cell is not a number."""
    if cells.dtype == pl.Float64 or cells.dtype.is_integer():
        return cells.cast(pl.Float64).fill_nan(None)
    text = _text(cells)  # by way of text, a float32 or a decimal gives what a CSV of it would
    if decimal_comma and cells.dtype == pl.String:
        text = _ungrouped(text, r"[.\s']", r"(,\d*)?")
        text = text.set(text.str.contains(".", literal=True), "?").str.replace(",", ".")
    elif text.str.contains(r"[,\s']").any():
        text = _ungrouped(text, r"[,\s']", r"\.\d*")  # 1,234 alone could be either
    return text.cast(pl.Float64, strict=False).fill_nan(None)


def _ungrouped(text: pl.Series, mark: str, fraction: str) -> pl.Series:
    grouped = text.str.contains(rf"^[1-9]\d{{0,2}}({mark}\d{{3}})+{fraction}$")
    return text.str.replace_all(mark, "").zip_with(grouped, text)


def _prices(cells: pl.Series, options: LogOptions) -> Parsed:
    prices = _numbers(cells, options.decimal_comma) + 0.0  # no negative zero
    problems = {"is negative": prices < 0, f"is above {HIGHEST_PRICE:g}": prices > HIGHEST_PRICE}
    if prices.has_nulls():
        empty = _is_empty(cells)
        if cells.name == "value":
            problems["is missing"] = empty
        wrong = prices.is_null() & ~empty
        if options.decimal_comma:
            problems["is not a number with a decimal comma"] = wrong
        elif wrong.any():
            comma = _text(cells).str.contains(r"^[\d.\s']*\d,[\d,]+$")
            problems["is not a number"] = wrong & ~comma
            problems[
                "has a comma; pass --decimal-comma if it marks decimals, "
                "or save the file without thousands separators"
            ] = wrong & comma
    return prices, problems


def _times(cells: pl.Series, options: LogOptions) -> Parsed:
    """Unix seconds, by way of whole microseconds so that every spelling gives the same float."""
    pattern = options.time_format
    if cells.dtype in (pl.Datetime, pl.Date):
        micros = cells.dt.epoch("us")
    elif pattern == "spreadsheet":
        days = _numbers(cells, options.decimal_comma) - _SPREADSHEET_EPOCH
        micros = (days * 86_400_000).round().cast(pl.Int64, strict=False) * 1000
    elif pattern in (None, "unix"):
        micros = _unix_micros(cells, options)
        if pattern is None and micros.has_nulls():
            micros = _dates(_text(cells), micros)
    else:
        micros = _strptime(_text(cells), str(pattern))
    seconds = micros / 1e6
    advice = "give its spelling, as in --time-format '%d/%m/%Y %H:%M:%S'"
    problems = {f"is not between 1970 and 2190; {advice}": ~seconds.is_between(0, _LAST_TIME)}
    if seconds.has_nulls():
        problems["is missing"] = _is_empty(cells)
        if pattern is None:
            slashed = _text(cells).str.contains(r"^\d\d?[/-]\d\d?[/-]\d\d")
            problems[f"may have the day or the month first; {advice}"] = seconds.is_null() & slashed
        cause = f"does not fit --time-format {pattern}" if pattern else f"is not a time; {advice}"
        problems[cause] = seconds.is_null()
    return seconds, problems


def date_lookalike(first: float, last: float) -> str | None:
    """The time format that a log's first and last Unix times more likely had, if any."""
    if first >= 36_526 and last <= 55_000:  # the years 2000 to 2050
        return "spreadsheet"
    day, hour = r"20\d\d(0[1-9]|1[0-2])[0-3]\d", r"[0-2]\d"
    for spelling, digits, per_second in (
        ("%Y%m%d", day, 1),
        ("%Y%m%d%H", day + hour, 1),
        ("%Y%m%d%H%M", day + hour + r"[0-5]\d", 1000),
    ):
        if all(re.fullmatch(digits, f"{time * per_second:.0f}") for time in (first, last)):
            return spelling
    return None


def _unix_micros(cells: pl.Series, options: LogOptions) -> pl.Series:
    """Seconds, milliseconds, microseconds or nanoseconds, told apart by their size."""
    number = pl.lit(_numbers(cells, options.decimal_comma))
    whole = pl.lit(_text(cells).cast(pl.Int64, strict=False))
    return pl.select(
        pl.when(number < 1e11)
        .then(number * 1e6)
        .when(number < 1e14)
        .then(number * 1e3)
        .when(number < 1e17)
        .then(number)
        .otherwise(pl.coalesce(whole // 1000, number / 1e3))
        .round()
        .cast(pl.Int64, strict=False)
    ).to_series()


def _dates(text: pl.Series, micros: pl.Series) -> pl.Series:
    """Fill the nulls of `micros` from any spelling that has only one reading."""
    text = text.str.replace(r"(\d)T(\d)", "$1 $2").str.replace(r"\s*(Z|UTC|GMT)$", "")
    text = text.set(
        ~text.str.contains(r"^\d{4}|^\S+(\W\w+,?)?\W\d{4}(\s|$)"), ""
    )  # whole years only
    for pattern in (day + clock for day in _DAYS for clock in _CLOCKS):
        micros = micros.fill_null(_strptime(text, pattern))
        if not micros.has_nulls():
            break
    return micros


def _strptime(text: pl.Series, pattern: str) -> pl.Series:
    if "%H" in pattern and "%M" not in pattern:  # polars takes no hour without a minute
        text, pattern = text + ":00", pattern + ":%M"
    try:
        times = text.str.to_datetime(pattern, time_unit="us", time_zone="UTC", strict=False)
    except pl.exceptions.PolarsError as error:
        raise Fault(f"--time-format {pattern}: {str(error).splitlines()[0]}") from None
    return times.dt.epoch("us")
