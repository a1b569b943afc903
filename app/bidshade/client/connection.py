"""One kept-alive connection to the service.

It calls httpx's transport directly: cookies, redirects and a shared pool would only cost time.
"""

import math
import socket
import time
from contextlib import suppress
from functools import cached_property
from ssl import SSLContext
from typing import Any, NamedTuple

import httpx

from bidshade.core.schemas import MOST_BYTES

KEEP_ALIVE_SECONDS = 100  # less than the service's


class Reply(NamedTuple):
    status: int
    body: bytes
    headers: httpx.Headers

    def describe(self) -> str:
        return f"status {self.status}: {self.body[:200].decode(errors='replace')!r}"


class Unavailable(Exception):
    """No usable reply came."""


class Address:
    def __init__(self, url: str, api_key: str | None, tls: SSLContext | None) -> None:
        try:
            self._base = httpx.URL(url)
        except httpx.InvalidURL:
            self._base = httpx.URL()
        if self._base.scheme not in ("http", "https") or not self._base.host:
            raise ValueError("url must be like http://127.0.0.1:8000")
        self.headers = [(b"host", self._base.netloc), (b"content-type", b"application/json")]
        if api_key:
            if not api_key.isprintable() or api_key != api_key.strip():
                raise ValueError("api_key has a line break, or space at an end")
            self.headers.append((b"authorization", f"Bearer {api_key}".encode()))
        self._tls = tls

    @cached_property
    def tls(self) -> SSLContext:
        """Trusted certificates are slow to load, and plain HTTP needs none."""
        return self._tls or httpx.create_ssl_context(verify=self._base.scheme == "https")

    def url(self, path: str) -> httpx.URL:
        return self._base.copy_with(path=self._base.path.rstrip("/") + path)


class Connection:
    """One thread uses it. httpx limits each read, not their sum, so another calls `cut_if_due`."""

    def __init__(self, address: Address, patience: float) -> None:
        limits = httpx.Limits(max_connections=1, keepalive_expiry=KEEP_ALIVE_SECONDS)
        self._transport = httpx.HTTPTransport(verify=address.tls, limits=limits)
        self._headers, self._patience = address.headers, patience
        self._extensions = {"timeout": {"connect": patience}, "trace": self._note_socket}
        self._socket: socket.socket | None = None
        self._due = math.inf

    def request(self, method: str, url: httpx.URL, body: bytes = b"", due: float = 0) -> Reply:
        """Gives up when its patience has run out and the time `due` has passed."""
        headers = [*self._headers, (b"content-length", b"%d" % len(body))]
        request = httpx.Request(
            method, url, headers=headers, stream=httpx.ByteStream(body), extensions=self._extensions
        )
        self._due = max(time.monotonic() + self._patience, due)
        try:
            response = self._transport.handle_request(request)
            try:
                return Reply(response.status_code, _read(response), response.headers)
            finally:
                response.close()
        except (httpx.TransportError, OSError) as error:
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
        self._transport.close()

    def _note_socket(self, event: str, details: dict[str, Any]) -> None:
        if event in ("connection.connect_tcp.complete", "connection.start_tls.complete"):
            self._socket = details["return_value"].get_extra_info("socket")


def _read(response: httpx.Response) -> bytes:
    assert isinstance(response.stream, httpx.SyncByteStream)
    body = b""
    for chunk in response.stream:
        body += chunk
        if len(body) > MOST_BYTES:
            raise Unavailable("the reply is too long")
    return body


def as_array(items: list[bytes]) -> bytes:
    return b"[%b]" % b",".join(items)
