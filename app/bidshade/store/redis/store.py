"""The Redis store. Each shard's keys share a hash tag, so one script can change them all.

PREFIX:{SHARD}:head          hash: the layout's format, and the revision
PREFIX:{SHARD}:log           stream: the entries not yet consumed
PREFIX:{SHARD}:spaces        set: the names of the spaces that hold anything
PREFIX:{SHARD}:space:NAME    hash
PREFIX:{-1}:lease:GROUP      hash
"""

import struct
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from redis.crc import key_slot

from bidshade.errors import NewerFormat
from bidshade.store.base import SHARED, Changes, lease_runs
from bidshade.store.redis.router import Router
from bidshade.store.redis.scripts import COMMIT, LEASE
from bidshade.store.redis.url import parse_url
from bidshade.store.redis.weaknesses import QUESTIONS, weaknesses
from bidshade.store.redis.wire import Command, info_fields

FORMAT = 1

_QUICK_SECONDS = 1.5  # /feedback waits on these
_BULK_SECONDS = 5.0
_KEYS_A_COMMAND = 1000  # other clients get their turn between commands
_LEASE_SPAN = struct.Struct("<dd")


@cache
def _slot(shard: int) -> int:
    return key_slot(b"%d" % shard)


class RedisStore:
    def __init__(self, url: str) -> None:
        self._url = parse_url(url)
        self._router = Router(self._url)

    def append(self, entries: Mapping[int, bytes]) -> None:
        commands = [
            (_slot(shard), (b"XADD", self._key(shard, "log"), b"*", b"e", entry))
            for shard, entry in entries.items()
        ]
        self._router.run(commands, _QUICK_SECONDS, replicated=True)

    def read(self, shard: int, limit: int, after: str | None = None) -> list[tuple[str, bytes]]:
        start = f"({after}" if after else "-"
        [entries] = self._ask(
            shard, ("XRANGE", self._key(shard, "log"), start, "+", "COUNT", limit)
        )
        return [(position.decode(), entry) for position, (_, entry) in entries or []]

    def revisions(self, shards: Sequence[int]) -> list[bytes]:
        commands = [
            (_slot(shard), (b"HMGET", self._key(shard, "head"), b"format", b"revision"))
            for shard in shards
        ]
        heads = self._router.run(commands, _QUICK_SECONDS)
        for found, _ in heads:
            if found and int(found) > FORMAT:
                raise _newer_format(found)
        return [revision or b"" for _, revision in heads]

    def commit(self, shard: int, revision: bytes, new_revision: bytes, changes: Changes) -> bool:
        keys = [self._key(shard, name) for name in ("head", "log", "spaces")]
        arguments: list[bytes | str | int] = [FORMAT, revision, new_revision]
        if changes.consumed:
            milliseconds, _, sequence = changes.consumed.partition("-")
            arguments += [changes.consumed, f"{milliseconds}-{int(sequence) + 1}"]
        else:
            arguments += ["", ""]
        for space in dict.fromkeys([*changes.drops, *changes.writes]):
            writes = changes.writes.get(space, {}).items()
            deletes = [key for key, value in writes if value is None]
            sets = [part for key, value in writes if value is not None for part in (key, value)]
            keys.append(self._space(shard, space))
            arguments += [space, int(space in changes.drops), len(deletes), len(sets)]
            arguments += deletes + sets
        command = ("EVAL", COMMIT, len(keys), *keys, *arguments)
        [outcome] = self._router.run([(_slot(shard), command)], _BULK_SECONDS, replicated=True)
        if isinstance(outcome, bytes):
            raise _newer_format(outcome)
        return bool(outcome)

    def get(self, shard: int, space: str, keys: Sequence[bytes]) -> list[bytes | None]:
        commands: list[Command] = [
            ("HMGET", self._space(shard, space), *keys[start : start + _KEYS_A_COMMAND])
            for start in range(0, len(keys), _KEYS_A_COMMAND)
        ]
        return [value for values in self._ask(shard, *commands) for value in values]

    def scan(
        self, shard: int, space: str, cursor: bytes | None, count: int
    ) -> tuple[dict[bytes, bytes], bytes | None]:
        [(cursor, items)] = self._ask(
            shard, ("HSCAN", self._space(shard, space), cursor or 0, "COUNT", count)
        )
        return dict(zip(items[::2], items[1::2], strict=True)), None if cursor == b"0" else cursor

    def spaces(self, shard: int) -> list[str]:
        [names] = self._ask(shard, ("SMEMBERS", self._key(shard, "spaces")))
        return sorted(name.decode() for name in names)

    def lease(self, group: str, member: str, status: bytes, seconds: float) -> None:
        key = self._key(SHARED, f"lease:{group}")
        command = ("EVAL", LEASE, 1, key, member, status, f"{seconds:f}")
        self._ask(SHARED, command, seconds=_QUICK_SECONDS)

    def members(self, group: str) -> dict[str, bytes]:
        key = self._key(SHARED, f"lease:{group}")
        leases, (whole, micro) = self._ask(
            SHARED, ("HGETALL", key), ("TIME",), seconds=_QUICK_SECONDS
        )
        now = int(whole) + int(micro) / 1e6
        found = {}
        for member, lease in zip(leases[::2], leases[1::2], strict=True):
            since, until = _LEASE_SPAN.unpack_from(lease)
            if lease_runs(since, until, now):
                found[member.decode()] = lease[_LEASE_SPAN.size :]
        return found

    def weaknesses(self) -> list[str]:
        answers = self._router.ask_primaries(QUESTIONS, _QUICK_SECONDS).values()
        found = (sentence for each in answers for sentence in weaknesses(each, self._url.kind))
        return list(dict.fromkeys(found))

    def size(self) -> int:
        answers = self._router.ask_primaries([("INFO", "memory")], _QUICK_SECONDS).values()
        return sum(int(info_fields(info).get("used_memory", 0)) for [info] in answers)

    def close(self) -> None:
        self._router.close()

    def _ask(self, shard: int, *commands: Command, seconds: float = _BULK_SECONDS) -> list[Any]:
        return self._router.run([(_slot(shard), command) for command in commands], seconds)

    def _key(self, shard: int, name: str) -> str:
        return f"{self._url.prefix}:{{{shard}}}:{name}"

    def _space(self, shard: int, space: str) -> str:
        return self._key(shard, f"space:{space}")


def _newer_format(found: bytes) -> NewerFormat:
    return NewerFormat(
        f"Redis holds store format {int(found)}, and this release reads {FORMAT}: upgrade bidshade"
    )
