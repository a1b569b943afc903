"""What a request's features add to its log price, as learners publish it and servers apply it."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct, field

Entry = str | int | bool | None  # of a request's features or labels
Features = Mapping[str, Entry]
PLACEMENT = ""  # the placement's name among the features' own, which are never empty
MOST_SHIFT = 10.0


def category(entry: Entry) -> str:
    """Its one spelling. An absent entry is empty."""
    if isinstance(entry, bool):
        return "true" if entry else "false"
    return "" if entry is None else str(entry)


class Effect(Struct, array_like=True):
    """Of one feature, or of two together."""

    names: tuple[str, ...]
    categories: list[tuple[str, ...]]
    shifts: list[float]


class Effects(Struct):
    """One exchange's. Effects too small to matter are left out."""

    base: float = 0.0  # for every request: it follows moves of the whole exchange
    doubt: float = 0.4**2  # the variance of a usual request's error
    effects: list[Effect] = field(default_factory=list)


class Shifter:
    """`Effects`, laid out so that a request's entries are looked up just as they come."""

    __slots__ = (
        "_base",
        "_by_placement",
        "_pairs",
        "_published",
        "_singles",
        "doubt",
        "featureless",
    )

    def __init__(self, published: Effects) -> None:
        self._base, self.doubt = published.base, published.doubt
        self._published = published
        self._singles: list[tuple[str, dict[Entry, float]]] = []
        self._pairs: list[tuple[str, str, dict[Entry, dict[Entry, float]]]] = []
        self._by_placement: dict[str, list[tuple[str, dict[Entry, float]]]] = {}
        for effect in published.effects:
            nested: dict[str, dict[str, float]] = {}
            for categories, shift in zip(effect.categories, effect.shifts, strict=True):
                nested.setdefault(categories[0] * (len(categories) - 1), {})[categories[-1]] = shift
            inner = {first: _spelled(shifts) for first, shifts in nested.items()}
            if len(effect.names) == 1:
                self._singles.append((effect.names[0], inner[""]))
            elif effect.names[0] == PLACEMENT:
                for placement, shifts in inner.items():
                    self._by_placement.setdefault(placement, []).append((effect.names[1], shifts))
            else:
                self._pairs.append((effect.names[0], effect.names[1], _spelled(inner)))
        self.featureless = self.shift(PLACEMENT, {PLACEMENT: None})  # every feature is absent

    def parts(self, placement: str, features: Features) -> Iterator[tuple[tuple[str, ...], float]]:
        """The terms of `shift`, less the base."""
        for effect in self._published.effects:
            alone = Shifter(Effects(effects=[effect]))
            if shift := alone.shift(placement, features):
                yield effect.names, shift

    def shift(self, placement: str, features: Features | None) -> float:
        if not features:
            return self.featureless
        total, entry = self._base, features.get
        for name, shifts in self._singles:
            total += shifts.get(entry(name), 0.0)
        for first, second, nested in self._pairs:
            if inner := nested.get(entry(first)):
                total += inner.get(entry(second), 0.0)
        for name, shifts in self._by_placement.get(placement, ()):
            total += shifts.get(entry(name), 0.0)
        return total if -MOST_SHIFT < total < MOST_SHIFT else 0.0


def _spelled(by_category: dict[str, Any]) -> dict[Entry, Any]:
    """With a key for each way in which a request may give the category."""
    spelled: dict[Entry, Any] = {}
    for text, found in by_category.items():
        spelled[text] = found
        if text in _OTHER_SPELLINGS:
            spelled[_OTHER_SPELLINGS[text]] = found
        elif text.removeprefix("-").isdecimal() and str(int(text)) == text:
            spelled[int(text)] = found
    return spelled


_OTHER_SPELLINGS: dict[str, Entry] = {"": None, "true": True, "false": False}
NO_SHIFTS = Shifter(Effects())
