"""Which of a file's columns plays which role."""

import re
from collections.abc import Mapping, Sequence

from bidshade.offline.logs.options import Fault, excerpt

NAMES = {
    "placement": ("placement", "placement_id"),
    "value": ("value",),
    "price": ("price",),
    "min_to_win": ("min_to_win", "min_bid_to_win", "minimum_bid_to_win"),
    "floor": ("floor", "bidfloor", "bid_floor"),
    "bid": ("bid",),
    "won": ("won",),
    "time": ("time", "timestamp"),
    "exchange": ("exchange",),
}
# The BayesMAB authors' files. Their date and bid columns hold only zeros.
AUTHORS_NAMES = {
    "placement": ("position_id",),
    "value": ("response_ecpm",),
    "price": ("win_price",),
}


def find_columns(header: Sequence[str], mapped: Mapping[str, str]) -> dict[str, int]:
    """The position in `header` of each role that it has."""
    plain = [_plain(name) for name in header]
    known = "Its columns are " + ", ".join(excerpt(name) for name in header[:30])
    taken = {_plain(name) for name in mapped.values()}
    is_authors = "response_ecpm" in plain and "value" not in plain
    found = {}
    for role, names in NAMES.items():
        if role in mapped:
            candidates = [_plain(mapped[role])] if mapped[role] else []
            if candidates and candidates[0] not in plain:
                raise Fault(f"no column {excerpt(mapped[role])} for {role}. {known}")
        else:
            usual = names + AUTHORS_NAMES.get(role, ()) if is_authors else names
            candidates = [name for name in usual if name in plain and name not in taken]
        if candidates:
            if plain.count(candidates[0]) > 1:
                raise Fault(f"more than one column is called {excerpt(candidates[0])}")
            found[role] = plain.index(candidates[0])
    if "value" not in found:
        raise Fault(f"no value column; name one with --column value=NAME. {known}")
    if not ("price" in found or "min_to_win" in found or {"bid", "won"} <= found.keys()):
        raise Fault(
            "no outcome: a log needs price, min_to_win, or both bid and won; "
            f"name them with --column price=NAME and so on. {known}"
        )
    return found


def header_likeness(cells: Sequence[str], mapped: Mapping[str, str]) -> int:
    """How many of these cells are names that a header would hold."""
    names = {name for group in (*NAMES.values(), *AUTHORS_NAMES.values()) for name in group}
    names.update(_plain(name) for name in mapped.values() if name)
    return len(names.intersection(map(_plain, cells)))


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.lstrip("\ufeff").strip().casefold())
