"""What changed in the controls, and when. It is committed with the change itself."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec import msgpack

from bidshade.core.controls import Control, Rule
from bidshade.core.store_keys import CHANGES_COUNT_KEY, CHANGES_SPACE, change_key
from bidshade.state.transaction import Transaction

MOST_KEPT = 100_000
PAGE = 500


@dataclass(frozen=True)
class ControlChange:
    number: int
    time: float
    exchange: str | None
    placement: str | None
    labels: dict[str, str] | None
    field: str
    old: bool | float | None
    new: bool | float | None


def record_changes(
    transaction: Transaction, before: Sequence[Control], after: Sequence[Control], now: float
) -> None:
    if before == after:
        return
    old, new = ({control.address: control for control in some} for some in (before, after))
    number = _count(transaction)
    for address, one in (old | new).items():
        if old.get(address) is new.get(address):
            continue
        for field in Rule._fields:
            was, is_now = (getattr(some.get(address), field, None) for some in (old, new))
            if was != is_now:
                number += 1
                scope = one.exchange, one.placement, one.labels
                change = ControlChange(number, now, *scope, field, was, is_now)
                transaction.put_struct(CHANGES_SPACE, change_key(number % MOST_KEPT), change)
    transaction.put_struct(CHANGES_SPACE, CHANGES_COUNT_KEY, number)


def read_changes(reader: Transaction, before: int | None) -> Iterator[list[ControlChange]]:
    """In pages, the newest first."""
    count = _count(reader)
    numbers = range(min(count, (before or count + 1) - 1), max(count - MOST_KEPT, 0), -1)
    for start in range(0, len(numbers), PAGE):
        some = numbers[start : start + PAGE]
        found = reader.get(CHANGES_SPACE, [change_key(number % MOST_KEPT) for number in some])
        changes = (msgpack.decode(stored, type=ControlChange) for stored in found if stored)
        yield [change for change in changes if change.number in some]


def _count(reader: Transaction) -> int:
    return reader.get_struct(CHANGES_SPACE, CHANGES_COUNT_KEY, int) or 0
