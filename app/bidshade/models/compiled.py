"""numba, with types kept and compiled code cached."""

import inspect
import logging
import os
import stat
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import ParamSpec, TypeVar, cast

import numba
from numba.core import event

from bidshade.core import packing

log = logging.getLogger(__name__)
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@cache
def _fingerprint(folder: Path) -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py"))))


def compiled(function: Callable[Arguments, Result], **options: bool) -> Callable[Arguments, Result]:
    # numba notices changes to a function's own file only, so after an upgrade its cache could hold
    # old code from the files beside it. The cache is named after the function.
    function.__qualname__ += f"_{_fingerprint(Path(inspect.getfile(function)).parent):x}"
    jit = partial(numba.njit, function, error_model="numpy", **{"nogil": True} | options)
    try:
        dispatcher = jit(cache=True)
    except RuntimeError:  # it can write neither beside the code nor in the home folder
        dispatcher = jit(cache=_cache_in_temporary_folder())
    return cast(Callable[Arguments, Result], dispatcher)


@cache
def _cache_in_temporary_folder() -> bool:
    """Whether it could be put there. The cache is code, so nobody else may be able to write it."""
    with suppress(OSError):
        folder = Path(tempfile.gettempdir(), f"bidshade-compiled-{os.geteuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
        if (
            found.st_uid == os.geteuid()
            and stat.S_ISDIR(found.st_mode)
            and not found.st_mode & 0o077
        ):
            tempfile.TemporaryFile(dir=folder).close()
            numba.config.CACHE_DIR = str(folder)
            return True
    log.warning("every start compiles the learner: set NUMBA_CACHE_DIR to a writable folder")
    return False


@contextmanager
def reporting_compiles(report: Callable[[], None]) -> Iterator[None]:
    """Calls `report` as each function's compiling starts and ends."""

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            report()

        on_end = on_start

    with event.install_listener("numba:compile", Listener()):
        yield


pack_tables = partial(packing.pack_tables, find_breaks=compiled(packing.find_breaks))
