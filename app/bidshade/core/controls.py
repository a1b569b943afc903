"""Operators' controls, set for everything, an exchange or a placement, and for some labels."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from bidshade.core.effects import Features, category
from bidshade.core.schemas import (
    DEFAULT_EXCHANGE,
    HIGHEST_PRICE,
    LONGEST_KEY,
    LONGEST_NAME,
    MOST_LABELS,
)

Name = Annotated[str, Field(min_length=1, max_length=LONGEST_NAME)]
LabelFilter = Annotated[
    dict[
        Annotated[str, Field(min_length=1, max_length=LONGEST_KEY)],
        Annotated[
            Name, BeforeValidator(lambda one: category(one) if isinstance(one, int) else one)
        ],
    ]
    | None,
    Field(
        min_length=1,
        max_length=MOST_LABELS,
        description="Only bids that have all of these.",
        exclude_if=lambda labels: labels is None,
    ),
]
Pairs = tuple[tuple[str, str], ...]  # labels, in order of name
Address = tuple[str | None, str | None, Pairs]
CAPS = ("max_shade", "max_bid")
MOST_REMEMBERED = 50_000  # rules, by label


class Scope(BaseModel):
    """With no field, everything. A placement with no exchange is one of `default`."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, strict=True)

    exchange: Name | None = None
    placement: Name | None = None
    labels: LabelFilter = None

    @model_validator(mode="after")
    def _default_exchange(self) -> Self:
        if self.placement and not self.exchange:
            self.exchange = DEFAULT_EXCHANGE
        return self

    @property
    def address(self) -> Address:
        return self.exchange, self.placement, tuple(sorted((self.labels or {}).items()))

    def is_within(self, other: "Scope") -> bool:
        return (
            other.exchange in (None, self.exchange)
            and other.placement in (None, self.placement)
            and (other.labels or {}).items() <= (self.labels or {}).items()
        )


class Control(Scope):
    """A field left out is inherited from the next wider scope."""

    max_shade: float | None = Field(
        None, ge=0, le=1, description="Never bid below value × (1 − max_shade)."
    )
    win_bonus: float | None = Field(
        None, ge=-0.9, le=100, description="Choose the bid as if a win were worth this share more."
    )
    fixed_ratio: float | None = Field(
        None, gt=0, le=1, description="The kill switch: bid this share of the value."
    )
    max_bid: float | None = Field(
        None, gt=0, le=HIGHEST_PRICE, description="Never bid above this, in any kind of auction."
    )
    frozen: bool | None = Field(None, description="Keep the table as it is, and learn nothing.")

    @model_validator(mode="after")
    def _check_frozen(self) -> Self:
        if self.labels and self.frozen is not None:
            raise ValueError("frozen can't be set for labels, since they never touch learning")
        return self


class Rule(NamedTuple):
    """The controls in force for one bid."""

    max_shade: float = 1.0
    win_bonus: float = 0.0
    fixed_ratio: float = 0.0  # none
    max_bid: float = math.inf
    frozen: bool = False


NO_RULE = Rule()


def rule_of(controls: Sequence[Control], scale: float) -> Rule:
    """From the controls that apply to a bid, the widest first.

    Each field comes from the narrowest scope that sets it. Where neither of two lies within the
    other, as with an advertiser and an exchange, the tighter cap holds, and otherwise the later.
    A `max_bid` for all exchanges is multiplied by `scale`.
    """
    fields: dict[str, Any] = {}
    for field in Rule._fields:
        setting = [one for one in controls if getattr(one, field) is not None]
        values = [
            one.max_bid * scale
            if field == "max_bid" and one.max_bid and not one.exchange
            else getattr(one, field)
            for at, one in enumerate(setting)
            if not any(later.is_within(one) for later in setting[at + 1 :])
        ]
        if values:
            fields[field] = min(values) if field in CAPS else values[-1]
    return Rule(**fields) if fields else NO_RULE


class Rules:
    """`scale` gives what a price of 1 in the service's currency and unit is on an exchange."""

    def __init__(
        self, controls: Iterable[Control], scale: Callable[[str], float] = lambda _: 1.0
    ) -> None:
        self._controls, self._scale = {control.address: control for control in controls}, scale
        self._placements: dict[str | None, set[str]] = {}
        self._labels: dict[str, set[str]] = {}
        for exchange, placement, pairs in self._controls:
            self._placements.setdefault(exchange, set()).update([placement] if placement else [])
            for name, value in pairs:
                self._labels.setdefault(name, set()).add(value)
        self._everywhere: dict[float, Rule] = {}  # by scale
        self._resolved: dict[str, tuple[Rule, dict[str, Rule]]] = {}
        self._labelled: dict[Address, Rule] = {}

    @property
    def has_labels(self) -> bool:
        return bool(self._labels)

    def of_exchange(self, exchange: str) -> tuple[Rule, dict[str, Rule]]:
        """For bids with no labels: its rule, and those of its placements that have their own."""
        if exchange not in self._placements:
            if (scale := self._scale(exchange)) not in self._everywhere:
                self._everywhere[scale] = self._rule(exchange, None, ())
            return self._everywhere[scale], {}
        if exchange not in self._resolved:
            own = {name: self._rule(exchange, name, ()) for name in self._placements[exchange]}
            self._resolved[exchange] = self._rule(exchange, None, ()), own
        return self._resolved[exchange]

    def of_labels(self, exchange: str, placement: str, labels: Features) -> Rule | None:
        """None if no control names any of them."""
        pairs: Pairs = ()
        for name, entry in labels.items():
            if values := self._labels.get(name):
                text = entry if type(entry) is str else category(entry)
                if text in values:
                    pairs += ((name, text),)
        if not pairs:
            return None
        own = placement if placement in self._placements.get(exchange, ()) else None
        rule = self._labelled.get((exchange, own, pairs))
        if rule is None:
            if len(self._labelled) >= MOST_REMEMBERED:
                self._labelled = {}
            rule = self._labelled[exchange, own, pairs] = self._rule(exchange, own, pairs)
        return rule

    def applying(self, exchange: str, placement: str | None, pairs: Pairs) -> list[Control]:
        """The widest first: by the number of labels, then by place."""
        places = dict.fromkeys([(None, None), (exchange, None), (exchange, placement)])
        found = (
            self._controls.get((*place, some))
            for count in range(len(pairs) + 1)
            for place in places
            for some in combinations(sorted(pairs), count)
        )
        return [control for control in found if control]

    def _rule(self, exchange: str, placement: str | None, pairs: Pairs) -> Rule:
        return rule_of(self.applying(exchange, placement, pairs), self._scale(exchange))
