"""Choose the store that the settings name."""

from pathlib import Path

from bidshade.store.base import Store


def open_store(data_dir: Path, redis_url: str | None) -> Store:
    """Redis if it is named, reachable or not; otherwise the embedded store. Nothing connects."""
    if redis_url:
        from bidshade.store.redis import RedisStore

        return RedisStore(redis_url)
    from bidshade.store.sqlite import SqliteStore

    return SqliteStore(data_dir)
