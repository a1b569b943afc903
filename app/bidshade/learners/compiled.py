"""numba, with types kept and compiled code cached."""

import inspect
import zlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import ParamSpec, TypeVar, cast

import numba

from bidshade.core import packing

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@cache
def _fingerprint(folder: Path) -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py"))))


def compiled(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    # numba notices changes to a function's own file only, so after an upgrade its cache could hold
    # old code from the files beside it. The cache is named after the function.
    function.__qualname__ += f"_{_fingerprint(Path(inspect.getfile(function)).parent):x}"
    jit = numba.njit(cache=True, nogil=True, error_model="numpy")
    return cast(Callable[Arguments, Result], jit(function))


pack_tables = partial(packing.pack_tables, find_breaks=compiled(packing.find_breaks))
