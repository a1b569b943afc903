"""Turns a file of any format into frames with a column for each role, and `line`."""

import bz2
import gzip
import io
import lzma
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import polars as pl

from bidshade.offline.logs.columns import find_columns
from bidshade.offline.logs.options import Fault, LogError, LogOptions
from bidshade.offline.logs.text import BLOCK, text_frames

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_OPENERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
_DAMAGE = (
    OSError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    zipfile.BadZipFile,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
)


class LogFile:
    def __init__(self, path: Path, options: LogOptions) -> None:
        self.path = path
        self.unit = "line"  # what the `line` column counts
        self.share_read = 0.0
        self._options = options

    def error(self, cause: str, line: int | None = None) -> LogError:
        return LogError(self.path, cause, f"{self.unit} {line}" if line else "")

    def frames(self) -> Iterator[pl.DataFrame]:
        try:
            with ExitStack() as stack:
                raw = stack.enter_context(self.path.open("rb"))
                if not raw.seekable():
                    raise self.error("is a pipe; save it as a file first")
                stream = self._unpack(raw, stack)
                if _start(stream).startswith(b"PAR1"):
                    yield from self._parquet(stream if stream is raw else _copy(stream, stack))
                    return
                text = stack.enter_context(io.TextIOWrapper(stream, self._options.encoding))
                size = self.path.stat().st_size
                for frame in text_frames(text, self._options.columns):
                    self.share_read = raw.tell() / size
                    yield frame
        except Fault as fault:
            raise self.error(str(fault), fault.line) from None
        except _DAMAGE as error:
            cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
            raise self.error(f"can't be read: {cause}") from None

    def _unpack(self, raw: IO[bytes], stack: ExitStack) -> IO[bytes]:
        start = _start(raw)
        if start.startswith(b"PK\x03\x04"):
            archive = stack.enter_context(zipfile.ZipFile(raw))
            names = [n for n in archive.namelist() if not re.search(r"/$|^__MACOSX/", n)]
            if "[Content_Types].xml" in names or "mimetype" in names:
                raise self.error("is a spreadsheet workbook; save its sheet as CSV")
            if len(names) != 1 or archive.getinfo(names[0]).flag_bits & 1:
                raise self.error("is an archive of several files, or has a password; unpack it")
            return stack.enter_context(archive.open(names[0]))
        for magic, opener in _OPENERS.items():
            if start.startswith(magic):
                stream: IO[bytes] = stack.enter_context(opener(raw))
                return stream
        return raw

    def _parquet(self, stream: IO[bytes]) -> Iterator[pl.DataFrame]:
        self.unit = "row"
        table = pl.scan_parquet(stream, low_memory=True)
        header = table.collect_schema().names()
        found = find_columns(header, self._options.columns)
        rows = table.select(pl.len()).collect().item()
        table = table.select(**{role: pl.nth(at) for role, at in found.items()})
        table = table.cast({pl.Binary: pl.String})  # how Hive and Impala store text
        for frame in table.with_row_index("line", 1).collect_batches(chunk_size=BLOCK):
            if frame.height:
                self.share_read = frame["line"][-1] / rows
                yield frame


def _start(stream: IO[bytes]) -> bytes:
    start = stream.read(8)
    stream.seek(0)
    return start


def _copy(stream: IO[bytes], stack: ExitStack) -> IO[bytes]:
    """Parquet is read from its end, which a compressed stream makes slow."""
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(stream, copy)
    copy.seek(0)
    return copy
