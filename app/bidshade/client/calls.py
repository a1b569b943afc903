"""A caller's impressions on their way to the service, and the race to their deadline."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from threading import Lock

from bidshade.core.schemas import Answer, Refusal

Result = Answer | Refusal


class Call:
    """The connection that has its results and the caller that is out of time both `claim` it."""

    __slots__ = ("_claimed", "bodies", "due", "results", "signal")

    def __init__(
        self, bodies: list[bytes], due: float, signal: "Lock | asyncio.Future[None]"
    ) -> None:
        self.bodies, self.due = bodies, due
        self.results: list[Result | None] = []
        self.signal = signal  # a held lock for a thread to wait on, or a future for a task
        self._claimed = Lock()

    def claim(self) -> bool:
        """True for the first to ask."""
        return self._claimed.acquire(False)

    def is_claimed(self) -> bool:
        return self._claimed.locked()


def wake(calls: Iterable[Call]) -> None:
    """An event loop is woken once for all of its calls."""
    by_loop: dict[asyncio.AbstractEventLoop, list[asyncio.Future[None]]] = defaultdict(list)
    for call in calls:
        if isinstance(call.signal, asyncio.Future):
            by_loop[call.signal.get_loop()].append(call.signal)
        else:
            call.signal.release()
    for loop, futures in by_loop.items():
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(resolve, futures)


def resolve(futures: Iterable["asyncio.Future[None]"]) -> None:
    for future in futures:
        if not future.done():
            future.set_result(None)
