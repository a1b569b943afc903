"""Users' text and prices, made fit to show."""

import math

NOTHING = "-"


def printable(text: str, width: int | None = None) -> str:
    """With control characters spelled out, and cut to `width` characters."""
    text = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    return text if width is None or len(text) <= width else f"{text[: width - 3]}..."


def amount(number: float | None, sign: str = "") -> str:
    """Four significant digits at any scale."""
    if number is None or math.isnan(number):
        return NOTHING
    if not 1e-5 <= abs(number) < 1e15:
        return f"{number:{sign}.4g}"
    return f"{number:{sign},.{max(3 - math.floor(math.log10(abs(number))), 0)}f}"
