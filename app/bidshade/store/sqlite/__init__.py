"""The embedded store."""

from bidshade.store.sqlite.store import SqliteStore

__all__ = ["SqliteStore"]
