"""numba, with types kept and compiled code cached."""

from collections.abc import Callable
from functools import partial
from typing import ParamSpec, TypeVar, cast

import numba

from bidshade.core import packing

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def compiled(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    jit = numba.njit(cache=True, nogil=True, error_model="numpy")
    return cast(Callable[Arguments, Result], jit(function))


pack_tables = partial(packing.pack_tables, find_breaks=compiled(packing.find_breaks))
