"""Redis URLs: `redis[s][+sentinel|+cluster]://[[USER]:PASSWORD@]HOST[:PORT],.../PATH?OPTIONS`.

No message here quotes the URL: a stray `/` or `?` in a password puts the rest of it anywhere.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from bidshade.errors import UserError

_URL = re.compile(
    r"redis(?P<tls>s)?(?:\+(?P<kind>sentinel|cluster))?://(?:(?P<login>[^/?#]*)@)?"
    r"(?P<hosts>[^/?#@]*)(?:/(?P<path>[^?#@]*))?(?:\?(?P<query>[^#]*))?",
    re.IGNORECASE,
)
_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_OPTIONS = ("prefix", "db", "min_replicas", "sentinel_username", "sentinel_password", *_TLS_FILES)
_ESCAPE_HINT = "percent-encode any / ? # or & in a password"


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Login:
    username: str | None
    password: str | None = field(repr=False)


@dataclass(frozen=True)
class RedisUrl:
    kind: str  # single, sentinel or cluster
    addresses: list[Address]
    login: Login
    db: int
    service: str  # the name under which the Sentinels watch the primary
    sentinel_login: Login
    tls: dict[str, str] | None
    prefix: str
    min_replicas: int


def parse_url(url: str) -> RedisUrl:
    parts = _URL.fullmatch(url.strip())
    if not parts:
        raise _bad(
            "must look like redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], or begin with rediss,"
            f" redis[s]+sentinel or redis[s]+cluster; {_ESCAPE_HINT}"
        )
    kind = (parts["kind"] or "single").lower()
    # Unlike in a form, + in a password is a plus.
    options = dict(parse_qsl((parts["query"] or "").replace("+", "%2B"), keep_blank_values=True))
    if not options.keys() <= set(_OPTIONS):
        raise _bad(f"has an option that is not one of {', '.join(_OPTIONS)}; {_ESCAPE_HINT}")

    service, db = "", (parts["path"] or "").rstrip("/")
    if kind == "sentinel":
        service, _, db = db.partition("/")
        if not service:
            raise _bad("must name the primary that the Sentinels watch, as in HOST:26379/NAME")
    number = _whole_number(db or options.get("db", "0"), "database")
    if number and kind == "cluster":
        raise _bad("names a database, but a cluster has only database 0")

    addresses = [_address(host, kind) for host in parts["hosts"].split(",")]
    if kind == "single" and len(addresses) > 1:
        raise _bad("has several hosts, which needs redis+sentinel:// or redis+cluster://")

    prefix = options.get("prefix", "bidshade")
    if not re.fullmatch(r"[\w.:-]{1,64}", prefix, re.ASCII):
        raise _bad("needs a prefix of 1 to 64 letters, digits, or any of _ . : -")

    username, _, password = (parts["login"] or "").partition(":")
    if username and ":" not in parts["login"]:
        raise _bad("needs a colon before the password, as in redis://:PASSWORD@HOST")
    return RedisUrl(
        kind=kind,
        addresses=addresses,
        login=Login(unquote(username) or None, unquote(password) or None),
        db=number,
        service=unquote(service),
        sentinel_login=Login(options.get("sentinel_username"), options.get("sentinel_password")),
        tls=_tls_files(options, encrypted=bool(parts["tls"])),
        prefix=prefix,
        min_replicas=_whole_number(options.get("min_replicas", "0"), "min_replicas"),
    )


def _address(text: str, kind: str) -> Address:
    try:
        parts = urlsplit(f"//{text}")
        host, port = parts.hostname, parts.port
        (host or "").encode("idna")  # as connecting will
    except ValueError:
        raise _bad(f"has a host or port that is not valid; {_ESCAPE_HINT}") from None
    if not host:
        raise _bad("has no host")
    return Address(host, port or (26379 if kind == "sentinel" else 6379))


def _tls_files(options: dict[str, str], encrypted: bool) -> dict[str, str] | None:
    files = {name: options[name] for name in _TLS_FILES if name in options}
    for name, path in files.items():
        if not encrypted:
            raise _bad(f"has {name}, which needs TLS: begin it with rediss")
        if not Path(path).is_file():
            raise _bad(f"has an {name} that is not a file")
    return files if encrypted else None


def _whole_number(text: str, name: str) -> int:
    if not re.fullmatch(r"[0-9]{1,6}", text):
        raise _bad(f"needs a whole number for its {name}")
    return int(text)


def _bad(problem: str) -> UserError:
    return UserError(f"the Redis URL {problem}")
