"""One kept-alive connection to the service. `http.client` takes half the time of httpx a call."""

import math
import selectors
import socket
import time
from contextlib import suppress
from email.message import Message
from functools import cached_property
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from ssl import SSLContext
from typing import NamedTuple

import httpx

from bidshade.core.schemas import MOST_BYTES

DEFAULT_URL = "http://127.0.0.1:8000"
KEEP_ALIVE_SECONDS = 100  # less than the service's


class Reply(NamedTuple):
    status: int
    body: bytes
    headers: Message

    def describe(self) -> str:
        return f"status {self.status}: {self.body[:200].decode(errors='replace')!r}"


class Unavailable(Exception):
    """No usable reply came."""


def service_url(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, UnicodeError):
        base = httpx.URL(url)
        if base.scheme in ("http", "https") and base.host:
            return base
    raise ValueError(f"the service's url must look like {DEFAULT_URL}")


class Address:
    def __init__(self, url: str, api_key: str | None, tls: SSLContext | None) -> None:
        self._base, self._given_tls = service_url(url), tls
        self.prefix = self._base.raw_path.decode().partition("?")[0].rstrip("/")
        self.headers = {"host": self._base.netloc, "content-type": b"application/json"}
        if api_key:
            if not api_key.isprintable() or api_key != api_key.strip():
                raise ValueError("api_key has a line break, or space at an end")
            self.headers["authorization"] = f"Bearer {api_key}".encode()

    def line(self, timeout: float) -> HTTPConnection:
        """Not yet connected."""
        host, port = self._base.raw_host.decode(), self._base.port
        if self._base.scheme == "https":
            return HTTPSConnection(host, port or 443, timeout=timeout, context=self._tls)
        return HTTPConnection(host, port or 80, timeout=timeout)

    @cached_property
    def _tls(self) -> SSLContext:
        return self._given_tls or httpx.create_ssl_context()


class Connection:
    """One thread uses it. A socket limits each read, not their sum, so another cuts it off."""

    def __init__(self, address: Address, patience: float) -> None:
        self._address, self._patience = address, patience
        self._line = address.line(patience)
        self._socket: socket.socket | None = None
        self._due, self._used = math.inf, 0.0

    def request(self, method: str, path: str, body: bytes | None = None, due: float = 0) -> Reply:
        """Gives up when its patience has run out and the time `due` has passed."""
        now = time.monotonic()
        self._due = max(now + self._patience, due)
        try:
            self._connect(now)
            self._line.request(method, self._address.prefix + path, body, self._address.headers)
            with self._line.getresponse() as response:
                content = response.read(MOST_BYTES + 1)
                if response.length or len(content) > MOST_BYTES:
                    raise HTTPException("the reply is cut short, or too long")
                return Reply(response.status, content, response.headers)
        except (HTTPException, OSError, ValueError) as error:
            self.close()
            overdue = time.monotonic() >= self._due
            raise Unavailable("no reply in time" if overdue else repr(error)) from None
        finally:
            self._due = math.inf

    def cut_if_due(self, now: float) -> None:
        if now > self._due and self._socket:
            with suppress(OSError):
                # Not an SSLSocket's own method, which takes the TLS state from under its reader.
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def close(self) -> None:
        self._line.close()

    def _connect(self, now: float) -> None:
        line = self._line
        if line.sock and (now > self._used + KEEP_ALIVE_SECONDS or _has_hung_up(line.sock)):
            self.close()
        if not line.sock:
            line.connect()
            self._socket = line.sock
            line.sock.settimeout(None)
        self._used = now


def _has_hung_up(idle: socket.socket) -> bool:
    with selectors.DefaultSelector() as selector:
        selector.register(idle, selectors.EVENT_READ)
        return bool(selector.select(0))


def as_array(items: list[bytes]) -> bytes:
    return b"[%b]" % b",".join(items)
