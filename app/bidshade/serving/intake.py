"""Checks notices and actions, and acknowledges them only once they are stored."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, Literal, TypeVar

from bidshade.core.schemas import BadInput, Notice
from bidshade.serving.keyring import Keyring
from bidshade.serving.log_writer import LogWriter
from bidshade.serving.notices import KINDS, Check, Checked, Reader, UnknownTicket
from bidshade.serving.store_view import StoreView
from bidshade.store.base import StoreError

T = TypeVar("T")
Waiter = asyncio.Future[BaseException | None]
CHECKS_A_TURN = 50  # for all requests together, and then bids get the event loop
UNPACED_CHECKS = 4  # so that lone notices need no turn
WAITERS_A_TURN = 6  # after a slow call there may be a thousand
# A commit takes a millisecond from the bids. So if many were made during one, the next waits.
MANY_BIDS, REST_SECONDS = 8, 0.015
JOINING_SECONDS = 15  # after an outage, for processes that started in it to publish their keys


class Turns:
    """Lets waiters go on a few in each turn of the event loop, so that bids get in between."""

    def __init__(self, a_turn: int) -> None:
        self._a_turn = a_turn
        self._due: deque[tuple[Waiter, BaseException | None]] = deque()

    def wait(self) -> Waiter:
        self.release([waiter := asyncio.get_running_loop().create_future()], None)
        return waiter

    def release(self, waiters: Iterable[Waiter], error: BaseException | None) -> None:
        if not self._due:
            asyncio.get_running_loop().call_soon(self._wake_some)
        self._due.extend((waiter, error) for waiter in waiters)

    def _wake_some(self) -> None:
        for _ in range(min(self._a_turn, len(self._due))):
            waiter, error = self._due.popleft()
            if not waiter.done():
                waiter.set_result(error)
        if self._due:
            asyncio.get_running_loop().call_soon(self._wake_some)


class GroupCall(Generic[T]):
    """Runs a blocking call in a thread, once for all who asked while it was last running."""

    def __init__(
        self, call: Callable[[list[T]], object], count_bids: Callable[[], int] = int
    ) -> None:
        self._call, self._count_bids = call, count_bids
        self._thread = ThreadPoolExecutor(1)
        self._items: list[T] = []
        self._waiters: list[Waiter] = []
        self._answered = Turns(WAITERS_A_TURN)
        self._runner: asyncio.Task[None] | None = None

    async def join(self, items: Sequence[T]) -> None:
        loop = asyncio.get_running_loop()
        self._items += items
        self._waiters.append(waiter := loop.create_future())
        if self._runner is None:
            self._runner = loop.create_task(self._run(loop))
        if error := await waiter:
            raise StoreError("the store is unavailable") from error

    async def _run(self, loop: asyncio.AbstractEventLoop) -> None:
        while self._waiters:
            items, waiters = self._take()
            error, bids = None, self._count_bids()
            try:
                await loop.run_in_executor(self._thread, self._call, items)
            except Exception as caught:
                error = caught
                waiters += self._take()[1]  # they would only wait as long again
            self._answered.release(waiters, error)
            if self._count_bids() - bids >= MANY_BIDS:
                await asyncio.sleep(REST_SECONDS)
        self._runner = None

    def _take(self) -> tuple[list[T], list[Waiter]]:
        taken = self._items, self._waiters
        self._items, self._waiters = [], []
        return taken


class Intake:
    def __init__(
        self,
        view: StoreView,
        keyring: Keyring,
        log_writer: LogWriter,
        count_bids: Callable[[], int],
    ) -> None:
        self._clock, self._trouble = view.clock, view.trouble
        self._keyring, self._log_writer = keyring, log_writer
        self.reader = Reader(keyring.sealer, view.settings, view.summaries.closed)
        self.received: Counter[str] = Counter(dict.fromkeys((*KINDS, "action"), 0))
        self._commit: GroupCall[Checked] = GroupCall(log_writer.store, count_bids)
        self._reread_keys: GroupCall[None] = GroupCall(lambda _: keyring.reread())
        self._turns = Turns(1)

    async def take(
        self, check: Check[T], items: Sequence[T | BadInput], from_bidder: bool
    ) -> dict[int, BadInput]:
        """The errors of the rejected items, by index. Raises `StoreError` if none is stored."""
        accepted: list[Checked] = []
        rejected: dict[int, BadInput] = {}
        try:
            for need in self._check(check, items, from_bidder, accepted, rejected):
                await (self._reread_keys.join(()) if need == "keys" else self._turns.wait())
            if accepted:
                await self._commit.join(accepted)
        except StoreError:
            self.received["unstored"] += len(items)
            raise
        self._count(accepted, rejected)
        return rejected

    def take_with_bids(self, notices: Sequence[Notice | BadInput]) -> None:
        """For notices that nobody can wait for or send again. They are as safe as bids' records."""
        accepted: list[Checked] = []
        rejected: dict[int, BadInput] = {}
        for notice in notices:
            try:
                for _ in self._check(self.reader.notice, [notice], True, accepted, rejected):
                    pass
            except StoreError:
                self.received["unstored"] += 1
            if rejected:
                self.received[_kind(rejected.pop(0))] += 1
        self._log_writer.defer(accepted)
        self._count(accepted, rejected)

    def _count(self, accepted: list[Checked], rejected: dict[int, BadInput]) -> None:
        for checked in accepted:
            self.received[checked.kind] += 1
        for error in rejected.values():
            self.received[_kind(error)] += 1

    def store_now(self, check: Check[T], items: Iterable[T]) -> None:
        """Block until the bidder's own items are stored, or store none if one is `BadInput`."""
        accepted: list[Checked] = []
        rejected: dict[int, BadInput] = {}
        for need in self._check(check, items, True, accepted, rejected):
            if need == "keys":
                self._keyring.reread()
        if rejected:
            raise rejected[min(rejected)]
        self._log_writer.store(accepted)

    def _check(
        self,
        check: Check[T],
        items: Iterable[T | BadInput],
        from_bidder: bool,
        accepted: list[Checked],
        rejected: dict[int, BadInput],
    ) -> Iterator[Literal["keys", "pause"]]:
        """Sorts the items. It yields for what blocks, which each caller does in its own way."""
        if not self._keyring.joined:
            raise StoreError("the store has not been reached yet")
        now, keys_are_fresh = int(self._clock()), False
        for index, item in enumerate(items):
            if index % CHECKS_A_TURN == UNPACED_CHECKS:
                yield "pause"
            if isinstance(item, BadInput):
                rejected[index] = item
                continue
            try:
                try:
                    accepted.append(check(item, now, from_bidder))
                except UnknownTicket:
                    if keys_are_fresh:
                        raise
                    yield "keys"
                    keys_are_fresh = True
                    accepted.append(check(item, now, from_bidder))
            except BadInput as error:
                if isinstance(error, UnknownTicket):
                    self._require_settled_keys()
                # Its frames refer to `rejected`, and collecting such cycles would stall bids.
                error.__context__ = None
                rejected[index] = error.with_traceback(None)

    def _require_settled_keys(self) -> None:
        """Just after an outage, a ticket that no key opens may be good, and must be retried."""
        if time.monotonic() - self._trouble.last_met < JOINING_SECONDS:
            raise StoreError("this ticket's key may not be in the store yet")


def _kind(error: BadInput) -> str:
    if isinstance(error, UnknownTicket):
        return "forged"
    return "expired" if error.status == 410 else "invalid"
