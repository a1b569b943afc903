"""Reads notices and actions as exchanges and bidders really send them."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from hashlib import blake2b
from typing import TypeVar

import msgspec

from bidshade.core import records
from bidshade.core.labels import spelled
from bidshade.core.records import ACTION_HORIZON, LOST, UNSENT, VOID, WON, exchange_id
from bidshade.core.schemas import EXAMPLE_TICKET, LONGEST_NAME, Action, BadInput, Notice, Price
from bidshade.core.store_keys import shard_of
from bidshade.core.tickets import Sealer
from bidshade.serving.parsing import NO_VALUE
from bidshade.settings import Settings
from bidshade.state.closed import Closed

LOSS_CODES = {0: WON, 100: LOST, 101: LOST, 102: LOST}  # any other may or may not follow the price
TEST_RENDER = "AUDIT"
# Empty, or a macro left as the bidder wrote it: ${X}, {X}, [X], %%X%%, or any of them encoded.
_UNFILLED = re.compile(r"\s*$|[$%{\[]")
_CODE = re.compile(r"\s*(\d{1,19})(?:\.0*)?\s*")
_KINDS = {WON: "win", VOID: "void", LOST: "loss", 0: "no_outcome"}
KINDS = (*_KINDS.values(), "unsent", "test_render", "invalid", "forged", "expired", "unstored")


class UnknownTicket(BadInput):
    def __init__(self) -> None:
        super().__init__("Expected a ticket that this service issued - at `$.ticket`")


class Checked(msgspec.Struct, gc=False):
    """A record for the log, and the way to it."""

    kind: str
    placement: int
    exchange: int
    record: bytes  # empty if there is nothing to store
    field: str = "notices"  # of the `Part` that it goes in


_EXAMPLE = Checked("test_render", 0, 0, b"")
Item = TypeVar("Item")
Check = Callable[[Item, int, bool], Checked]  # `Reader.notice` or `Reader.action`


class Reader:
    def __init__(self, sealer: Sealer, settings: Settings, closed: Sequence[Closed]) -> None:
        """`closed` is kept up to date, for each shard."""
        self.sealer, self._closed = sealer, closed
        self.prices: Counter[str] = Counter(usable=0, unusable=0)
        self._horizon = settings.horizon
        self._horizons = {
            exchange_id(name): settings.timing(name)[1] for name in settings.exchanges
        }

    def notice(self, notice: Notice, now: int, from_bidder: bool) -> Checked:
        if not from_bidder and (notice.bid is not None or notice.sent is not None):
            raise BadInput("`bid` and `sent` are the bidder's, and need its API key", 401)
        if notice.ticket == EXAMPLE_TICKET:
            return _EXAMPLE
        ticket, serial, placement, exchange, time = self._open(notice.ticket)
        if now - time > self._horizons.get(exchange, self._horizon):
            raise BadInput("The notice came after the bid's horizon - at `$.ticket`", 410)
        if TEST_RENDER in (notice.min_to_win, notice.loss_reason):
            return Checked("test_render", placement, exchange, b"")
        says = _outcome(notice)
        price = self._price(notice.min_to_win)
        record = records.NOTICE_STRUCT.pack(ticket, says, now, notice.bid or 0.0, price)
        if not says and not notice.bid and price == math.inf:
            record = b""
        # This process's horizon may be longer than the ledger's was, or its clock slow.
        elif self._closed[shard_of(placement, len(self._closed))].refuses(serial, exchange, time):
            raise BadInput("The ledger has closed this bid at its horizon - at `$.ticket`", 410)
        kind = "unsent" if says == VOID | UNSENT else _KINDS[says & -says]  # its lowest bit
        return Checked(kind, placement, exchange, record)

    def action(self, action: Action, now: int, from_bidder: bool) -> Checked:
        if action.ticket == EXAMPLE_TICKET:
            return _EXAMPLE
        ticket, _, placement, exchange, time = self._open(action.ticket)
        if now - time > ACTION_HORIZON:
            raise BadInput("The action came over 30 days after its bid - at `$.ticket`", 410)
        name = blake2b(b"" if action.id is None else str(action.id).encode(), digest_size=8)
        record = records.ACTION_STRUCT.pack(ticket, name.digest(), action.revenue or 0.0)
        if labels := spelled(action.labels):
            if max(map(len, labels.values())) > LONGEST_NAME:
                raise BadInput(f"Expected at most {LONGEST_NAME} digits - at `$.labels`")
            row = msgspec.msgpack.encode((record, labels))
            return Checked("action", placement, exchange, row, "labelled")
        return Checked("action", placement, exchange, record, "actions")

    def _open(self, text: str) -> tuple[bytes, int, int, int, int]:
        """The ticket's bytes, and its serial, placement, exchange and time."""
        ticket = self.sealer.open(text)
        if ticket is None:
            raise UnknownTicket
        serial, subject, exchange, time, _, _ = records.TICKET_STRUCT.unpack(ticket)
        if serial >> records.FORMAT_SHIFT != records.TICKET_FORMAT:
            raise BadInput("The ticket needs a later release of bidshade - at `$.ticket`")
        return ticket, serial, subject >> 8, exchange, time

    def _price(self, given: object) -> float:
        if given is None:
            return math.inf
        try:
            price: float = msgspec.convert(given, Price, strict=False)
        except ValueError:
            self.prices["unusable"] += 1
            return math.inf
        self.prices["usable"] += 1
        return price


def _outcome(notice: Notice) -> int:
    """Everything that the notice says. Which of it prevails is for the ledger."""
    says = 0 if notice.won is None else WON if notice.won else LOST
    reason = notice.loss_reason
    if isinstance(reason, str) and not (_UNFILLED.match(reason) or reason.lower() in NO_VALUE):
        reason = int(code[1]) if (code := _CODE.fullmatch(reason)) else -1
    if isinstance(reason, int) and reason < 0:
        if not says:  # an unreadable code takes nothing from `won`
            raise BadInput("Expected an OpenRTB loss code - at `$.loss_reason`")
    elif isinstance(reason, int):
        says |= LOSS_CODES.get(reason, VOID)
    if notice.sent is False:
        says |= VOID | UNSENT
    if not says and reason is None:
        raise BadInput("Expected an outcome: `won`, `loss_reason` or `sent: false`")
    return says
