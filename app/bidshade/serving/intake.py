"""Checks notices and actions, and acknowledges them only once they are stored."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from bidshade.core.schemas import BadInput
from bidshade.serving.notices import KINDS, Check, Checked, UnknownTicket
from bidshade.serving.replica import Replica
from bidshade.store.base import StoreError

T = TypeVar("T")
CHECKS_A_TURN = 256  # then other requests get the event loop


class GroupCall(Generic[T]):
    """Runs a blocking call in a thread, once for all who asked while it was last running."""

    def __init__(self, call: Callable[[list[T]], object]) -> None:
        self._call = call
        self._thread = ThreadPoolExecutor(1)
        self._items: list[T] = []
        self._waiters: list[asyncio.Future[BaseException | None]] = []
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
            error = None
            try:
                await loop.run_in_executor(self._thread, self._call, items)
            except Exception as caught:
                error = caught
                waiters += self._take()[1]  # they would only wait as long again
            for waiter in waiters:
                if not waiter.done():
                    waiter.set_result(error)
        self._runner = None

    def _take(self) -> tuple[list[T], list[asyncio.Future[BaseException | None]]]:
        taken = self._items, self._waiters
        self._items, self._waiters = [], []
        return taken


class Intake:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self.received: Counter[str] = Counter(dict.fromkeys((*KINDS, "action"), 0))
        self._commit: GroupCall[Checked] = GroupCall(replica.outbox.store)
        self._reread_keys: GroupCall[None] = GroupCall(lambda _: replica.keyring.reread())

    async def take(
        self, check: Check[T], items: Sequence[T | BadInput], from_bidder: bool
    ) -> dict[int, BadInput]:
        """The errors of the rejected items, by index. Raises `StoreError` if none is stored."""
        try:
            accepted, rejected = await self._check(check, items, from_bidder)
            if accepted:
                await self._commit.join(accepted)
        except StoreError:
            self.received["unstored"] += len(items)
            self._replica.outbox.interrupted = True
            raise
        for checked in accepted:
            self.received[checked.kind] += 1
        for error in rejected.values():
            self.received[_kind(error)] += 1
        return rejected

    async def _check(
        self, check: Check[T], items: Sequence[T | BadInput], from_bidder: bool
    ) -> tuple[list[Checked], dict[int, BadInput]]:
        if not self._replica.joined:
            raise StoreError("the store has not been reached yet")
        now, keys_are_fresh = int(self._replica.clock()), False
        accepted, rejected = [], {}
        for index, item in enumerate(items):
            if index % CHECKS_A_TURN == CHECKS_A_TURN - 1:
                await asyncio.sleep(0)
            if isinstance(item, BadInput):
                rejected[index] = item
                continue
            try:
                try:
                    accepted.append(check(item, now, from_bidder))
                except UnknownTicket:
                    if keys_are_fresh:
                        raise
                    await self._reread_keys.join(())
                    keys_are_fresh = True
                    accepted.append(check(item, now, from_bidder))
            except BadInput as error:
                if isinstance(error, UnknownTicket):
                    self._replica.require_settled_keys()
                rejected[index] = error.with_traceback(None)
        return accepted, rejected


def _kind(error: BadInput) -> str:
    if isinstance(error, UnknownTicket):
        return "forged"
    return "expired" if error.status == 410 else "invalid"
