"""Guesses at the options that a log needs. They are only ever shown, never used unasked."""

import re
from collections.abc import Collection

import numpy as np
import polars as pl

from bidshade.offline.logs.cells import as_text, is_empty, numbers
from bidshade.offline.logs.columns import Columns, Source, plain, quoted
from bidshade.offline.logs.expressions import evaluate
from bidshade.offline.logs.files import LogFile
from bidshade.offline.logs.options import LogOptions
from bidshade.offline.logs.problems import Fault

WIDEST = 300  # columns that are looked at
_BID = r"bid_?(price|cpm|amount|micros)|(^|_)bid$|^cpm$|\.(cpm|price)$"
# Searched for in plain names, the likeliest first.
_LIKE = {
    "value": (r"pre_?reduction|unshaded|orig.*(bid|cpm)|value|ecpm|worth|max_?bid", _BID),
    "bid": (rf"^(?!.*(min|pre_?reduction|unshaded|orig|floor|reserve)).*({_BID})",),
    "min_to_win": (r"min.*win|least_?winning|highest_?other",),
    "price": (r"(win|clearing|market|pay|paying|paid)_?(price|cpm)|media_?cost|cost|paid",),
    "won": (r"(^|[_.])(is_?)?(won|win)$|outcome|result|status|reason|event_?type",),
    "placement": (r"placement|ad_?unit|tag_?id|slot", r"site|domain|bundle"),
    "floor": (r"floor|reserve",),
    "time": (r"time_?stamp$|date_?time$|(^|_)time$|^ts$",),
}


def likely_column(role: str, columns: Columns, taken: Collection[int] = ()) -> str | None:
    for pattern in _LIKE.get(role, ()):
        for at, name in enumerate(columns.header):
            if at not in taken and re.search(pattern, plain(name)):
                return str(at + 1) if columns.header.count(name) > 1 else name
    return None


def _first_block(file: LogFile) -> tuple[list[str], pl.DataFrame]:
    try:
        with file.table() as table:
            header = table.header[:WIDEST]
            block = next(table.blocks(range(len(header))), pl.DataFrame())
    except Fault:
        return [], pl.DataFrame()
    return header, block


def likely_factor(file: LogFile, value: Source, bid: Source, options: LogOptions) -> str | None:
    """The column that, times the value, comes closest above the bids."""
    header, block = _first_block(file)
    if not block.height or max([*value.columns.values(), *bid.columns.values()]) >= len(header):
        return None
    worth, bids = (numbers(evaluate(s, block, "bid", options)[0], options) for s in (value, bid))
    errors = {}
    for at, name in enumerate(header):
        if not block[str(at)].dtype.is_nested():
            shares = (bids / (worth * numbers(block[str(at)], options))).to_numpy()
            if (shares > 0).mean() > 0.5 and (shares[shares > 0] < np.inf).all():
                low, high = np.quantile(shares[shares > 0], [0.1, 0.9])
                if low > 0.1 and high < 1.1:
                    errors[name] = high / low
    return min(errors, key=errors.__getitem__, default=None)


def likely_filter(file: LogFile, value: Source, options: LogOptions) -> str | None:
    """A condition on a column of a few words, such as an event's type, that has all the values."""
    header, block = _first_block(file)
    if not block.height or max(value.columns.values(), default=0) >= len(header):
        return None
    missing = is_empty(evaluate(value, block, "value", options)[0], options)
    for at, name in enumerate(header):
        if block[str(at)].dtype == pl.String and re.search(r"event|type|kind", plain(name)):
            words = as_text(block[str(at)])
            good, bad = set(words.filter(~missing)), set(words.filter(missing))
            if bad and 0 < len(good) <= 3 and good.isdisjoint(bad):
                return f"{quoted(name)} IN ({', '.join(map(sql_text, sorted(good)))})"
    return None


def sql_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
