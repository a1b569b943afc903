"""`core.decision.decide` as machine code: the same source, and the same bids."""

import bisect
import inspect
from collections.abc import Callable
from functools import cache
from threading import Event, Thread
from typing import Any, cast

import numpy as np
from numba import typeof, types
from numba.extending import overload, register_jitable

from bidshade.core import decision, legal, table, ticks, trials
from bidshade.core.controls import NO_RULE
from bidshade.core.decision import Decide, DecideEach
from bidshade.models.compiled import compiled, reporting_compiles

_OPTIONS = {"error_model": "numpy", "boundscheck": True}
_RULE, _GUIDANCE = typeof(NO_RULE), typeof(trials.Guidance())


@cache
def compiled_decide() -> Decide:
    """It takes about a second from numba's cache, and several without."""
    terms, number = types.UniTuple(types.float64, 5), types.float64
    given = terms, typeof(b""), _RULE, _GUIDANCE, number, number
    return cast(Decide, _compile(decision.decide, given))


@cache
def compiled_decide_each() -> DecideEach:
    numbers, spans = types.float64[:, :], types.int64[:, :]
    given = numbers, types.uint8[::1], spans, _RULE, _GUIDANCE, numbers
    return cast(DecideEach, _compile(decision.decide_each, given))


def compile_aside(use: Callable[[Decide], None]) -> None:
    """Waits for the code if it is in the cache. If not, `use` gets it once a thread has made it."""
    stop_waiting = Event()

    def work() -> None:
        try:
            with reporting_compiles(stop_waiting.set):
                use(compiled_decide())
        finally:
            stop_waiting.set()

    Thread(target=work).start()
    stop_waiting.wait()


def _compile(function: Callable[..., Any], given: tuple[Any, ...]) -> Any:
    _register()
    # Letting go of the interpreter, or checking the types at each call, would cost more than a bid.
    dispatcher: Any = compiled(function, nogil=False, boundscheck=True)
    return dispatcher.compile(given)


@cache
def _register() -> None:
    """Lets compiled code call the plain functions that a decision is made of."""
    for module in (decision, legal, table, ticks, trials):
        for _, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__ == module.__name__ and function not in _STAND_INS:
                register_jitable(**_OPTIONS)(function)
    for original, stand_in in _STAND_INS.items():
        overload(original, strict=False)(lambda *_, stand_in=stand_in: stand_in)


def _header_of(packed: Any) -> Any:
    jitter = np.float64(np.frombuffer(packed, np.float32)[1])
    shape = np.frombuffer(packed, np.uint8)
    return np.int64(shape[0]), np.int64(shape[1]), np.int64(shape[2]), np.int64(shape[3]), jitter


# For what numba can't compile.
_STAND_INS: dict[Callable[..., Any], Callable[..., Any]] = {
    table.header_of: _header_of,
    table.cells_of: lambda packed: np.frombuffer(packed, np.float64),
    bisect.bisect_left: lambda cells, x, low, high: low + np.searchsorted(cells[low:high], x),
    bisect.bisect_right: lambda cells, x, low, high: (
        low + np.searchsorted(cells[low:high], x, "right")
    ),
}
