"""Checks input as the service would, so that a fallback bid never rests on a bad price."""

from typing import Any, TypeVar

import msgspec

from bidshade.core.legal import check_own_bid
from bidshade.core.schemas import Action, BadInput, Impression, Notice

Item = TypeVar("Item", Impression, Notice, Action)
LONGEST_ITEM = 8000  # bytes of JSON, which only a notice's free text can reach
_encode = msgspec.json.Encoder().encode


def check(item: Item, schema: type[Item]) -> tuple[Item, bytes]:
    """A copy with plain values, and its JSON. Structs check nothing when they are made."""
    try:
        plain = msgspec.convert(msgspec.to_builtins(item, enc_hook=_plain), schema, strict=False)
        json = _encode(plain)
    except (ValueError, TypeError) as error:
        raise BadInput(str(error)) from None
    if len(json) > LONGEST_ITEM:
        raise BadInput(f"Expected at most {LONGEST_ITEM:,} bytes of JSON")
    return plain, json


def check_impression(impression: Impression) -> tuple[Impression, bytes]:
    ask, json = check(impression, Impression)
    if ask.own_bid and ask.at in (None, 1):
        check_own_bid(ask.own_bid, ask.value, ask.floor or 0.0)
    return ask, json


def _plain(scalar: Any) -> object:
    """Values often come out of a model as numpy's scalars."""
    if not hasattr(scalar, "item"):
        raise TypeError(f"Expected a number or text, got `{type(scalar).__name__}`")
    return scalar.item()
