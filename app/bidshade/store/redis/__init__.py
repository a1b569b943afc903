"""The store on Redis: one server, Sentinel or Cluster."""

from bidshade.store.redis.store import RedisStore

__all__ = ["RedisStore"]
