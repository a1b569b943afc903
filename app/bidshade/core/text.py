"""Users' text and prices, made fit to show."""

import math
import re
import sys
import unicodedata

NOTHING = "-"
HUGE_CHANGE = 10  # from a control near zero, where only the difference means anything
# Joiners within emoji and scripts such as Persian, and the tags of a flag, are part of the writing.
_WRITING = re.compile(r"(\U0001f3f4[\U000e0020-\U000e007f]+|(?<=[^\0-\x7f])[\u200c\u200d])")
_JOINERS = dict.fromkeys(map(ord, "\u200c\u200d\ufe0f"))
_SPELLED = re.compile(r"\\(?:u\{([\da-f]{1,6})\}|x([\da-f]{2})|u([\da-f]{4})|U([\da-f]{8})|[nrt])")


def printable(text: str, width: int | None = None) -> str:
    """With control characters spelled out, and cut to `width` characters."""
    pieces = _WRITING.split(text)
    pieces[::2] = ["".join(map(_spell, piece)) for piece in pieces[::2]]
    text = "".join(pieces)
    return text if width is None or len(text) <= width else f"{text[: width - 3]}..."


def _spell(character: str) -> str:
    return character if character.isprintable() else character.encode("unicode_escape").decode()


def unspelled(shown: str) -> str:
    """With the characters that `printable` or the page spelled out put back."""

    def character(found: re.Match[str]) -> str:
        if not found.lastindex:
            return found[0].encode().decode("unicode_escape")
        code = int(found[found.lastindex], 16)
        return chr(code) if code <= sys.maxunicode else found[0]

    return _SPELLED.sub(character, shown)


def folded(text: str) -> str:
    """For a search: the same whatever its case, its spaces, and how its accents are composed."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.translate(_JOINERS))
    return " ".join(text.casefold().split())


def amount(number: float | None, sign: str = "") -> str:
    """Four significant digits at any scale."""
    if number is None or math.isnan(number):
        return NOTHING
    if not 1e-5 <= abs(number) < 1e15:
        return f"{number:{sign}.4g}"
    return f"{number:{sign},.{max(3 - math.floor(math.log10(abs(number))), 0)}f}"
