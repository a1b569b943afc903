"""How to read a log, and the error that says where it could not be read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bidshade.core.schemas import DEFAULT_EXCHANGE
from bidshade.errors import UserError


@dataclass(frozen=True)
class LogOptions:
    columns: Mapping[str, str] = field(default_factory=dict)  # role: column, or "" for none
    exchange: str = DEFAULT_EXCHANGE  # for rows that name none
    time_format: str | None = None  # "unix", "spreadsheet" or a strftime pattern
    decimal_comma: bool = False
    encoding: str = "utf-8-sig"
    hours: float | None = None  # how long a log with no times took


class Fault(Exception):
    """What is wrong with a file. The reader adds the file's name."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


class LogError(UserError):
    def __init__(self, path: Path, cause: str, where: str = "") -> None:
        super().__init__(f"{path}, {where}: {cause}" if where else f"{path}: {cause}")


def excerpt(text: object) -> str:
    """Text from a log, short and safe to print."""
    text = str(text)
    return repr(text if len(text) <= 60 else f"{text[:57]}...")
