"""uvicorn's HTTP protocol, with the limits that it lacks.

uvicorn parses all that arrives, at once. Here input waits, with the socket unread, until the
request before it is answered, and is parsed in pieces. So pipelining takes next to no memory.
"""

import asyncio
import logging

import httptools
import msgspec
from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import (
    STATUS_LINE,
    HttpToolsProtocol,
    RequestResponseCycle,
)

from bidshade.core.schemas import Problem
from bidshade.web.bid_routes import BidRoutes
from bidshade.web.ports import IDLE_SECONDS, Port

log = logging.getLogger(__name__)
MOST_HEAD_BYTES = 32 * 1024
MOST_HEADERS = 128
PIECE_BYTES = 8192
_BIG_HEAD = (
    f"a request may have {MOST_HEADERS} headers, in {MOST_HEAD_BYTES >> 10} KiB with its URL"
)
_REFUSAL = b"content-type: application/json\r\ncontent-length: %d\r\nconnection: close\r\n\r\n%b"
END_OF_HEAD = b"\r\n\r\n"


class _Flow(FlowControl):
    """uvicorn resumes reading whenever a handler wants its body, whatever else is waiting."""

    unparsed = b""

    def resume_reading(self) -> None:
        if not self.unparsed:
            super().resume_reading()


class Connection(HttpToolsProtocol):
    flow: _Flow
    _port: Port

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        routes: BidRoutes = self.app
        self.flow, self._port = _Flow(transport), routes.port_at(self.server)
        self.held_bytes, self.queued = 0, False
        self._at_once_bytes = 0 if self._port.public else MOST_HEAD_BYTES
        self._offset = 0  # into the unparsed input
        self._head_bytes = 0  # since the parser last got anywhere, so trailers count too
        self._received: object = None  # the scope of the last request that came whole
        self._refused = False
        self._running: RequestResponseCycle | None = None  # with a pipeline, while `cycle` waits
        self._timed: object = None  # the scope at the last tick
        self._stage = (False, False)
        self._stage_seconds = 0
        self._port.admit(self)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._running is not None:  # or it would write to a closed socket, and log that
            self._running.disconnected = True
        self.flow.unparsed = b""
        # They refer back to this object, so all would stay until the next full collection.
        self.cycle = self._running = None  # type: ignore[assignment]
        self.pipeline.clear()
        self._port.forget(self)

    def eof_received(self) -> bool:  # type: ignore[override]
        """A client that has only finished sending still gets its answer."""
        if owed := self.is_being_answered() and not self.cycle.more_body:
            self.cycle.keep_alive = False
        return owed

    def data_received(self, data: bytes) -> None:
        flow = self.flow
        if self._head_bytes + len(data) <= self._at_once_bytes and not (
            flow.read_paused or flow.write_paused or self.pipeline
        ):
            self._parse(data)
        elif not self._refused:
            flow.unparsed += data
            flow.pause_reading()
            self._port.enqueue(self)
            self._port.charge(self, self.held_bytes + len(data))

    def parse_some(self) -> None:
        """Parse as far as the end of one head, unless an answer has to go out first."""
        flow, start = self.flow, self._offset
        if not flow.unparsed or flow.write_paused or self.is_being_answered():
            return
        if self.transport.is_closing():
            return
        end = flow.unparsed.find(END_OF_HEAD, start, start + PIECE_BYTES)
        self._offset = start + PIECE_BYTES if end < 0 else end + len(END_OF_HEAD)
        piece = flow.unparsed[start : self._offset]
        if self._offset < len(flow.unparsed):
            self._port.enqueue(self)
        else:
            flow.unparsed, self._offset = b"", 0
            flow.resume_reading()
        self._parse(piece)
        if self.cycle is not None and self.cycle.response_complete and self._received is self.scope:
            self._recount()  # it was answered before it had all come

    def _parse(self, piece: bytes) -> None:
        self._head_bytes += len(piece)
        if self._head_bytes > MOST_HEAD_BYTES:
            self.refuse(431, _BIG_HEAD)
            return
        try:
            self.parser.feed_data(piece)
        except httptools.HttpParserUpgrade as upgrade:
            self._decline_upgrade(piece[upgrade.args[0] :])
        except httptools.HttpParserError as error:
            if not self._port.public:  # where anyone could fill the log
                log.warning("a request could not be read: %r", error.__context__ or error)
            self.refuse(400, "the request is not valid HTTP/1.1")
        else:
            if self._received is not self.scope:
                self.on_partial_request()

    def on_partial_request(self) -> None:
        """The input so far ends within a request."""
        if len(self.headers) > MOST_HEADERS:
            self.refuse(431, _BIG_HEAD)

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        if len(self.headers) > MOST_HEADERS:
            self.refuse(431, _BIG_HEAD)
        if not (self._refused or self.parser.should_upgrade()):
            before = self.cycle
            super().on_headers_complete()
            self.url = b""
            if len(self.pipeline) == 1:
                self._running = before

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        if not self._refused:
            super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes, self._received = 0, self.scope
        if not (self._refused or self.parser.should_upgrade()):
            super().on_message_complete()

    def on_response_complete(self) -> None:
        """In place of uvicorn's, which sets a timer for each request."""
        if self.transport.is_closing():
            return
        flow = self.flow
        self._port.connections.move_to_end(self)
        if self.pipeline:
            cycle, app = self.pipeline.pop()
            self._running = cycle if self.pipeline else None
            self._start_asgi_task(cycle, app)
        if flow.unparsed:
            self._port.enqueue(self)
        if flow.read_paused:
            flow.resume_reading()
        if self.held_bytes:
            self._recount()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._port.enqueue(self)
        self._recount()

    def _recount(self) -> None:
        """Let go of an answered request, and tell the port what is still held."""
        held = len(self.flow.unparsed)
        if self.flow.write_paused:
            held += self.transport.get_write_buffer_size()
        if self._received is not self.scope or self.is_being_answered():
            held += MOST_HEAD_BYTES
        elif self.cycle is None or self.cycle.response_complete:
            self.cycle, self.headers = None, []  # type: ignore[assignment]
            self.scope = self._received = {}  # type: ignore[assignment]
        self._port.charge(self, held)

    def _decline_upgrade(self, rest: bytes) -> None:
        """The parser skips the body of such a request, so it is parsed again without the offer."""
        headers = [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
        if len(headers) == len(self.headers):
            self.refuse(400, "this is not a proxy")  # CONNECT
        if self._refused:
            return
        version = self.parser.get_http_version().encode()
        line = b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, version)
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn's has
        later = self.flow.unparsed[self._offset :]
        self.flow.unparsed, self._offset = b"\r\n".join([line, *headers, b"", rest + later]), 0
        self.flow.pause_reading()
        self._port.enqueue(self)

    def is_being_answered(self) -> bool:
        """Whether the client is waiting for us, and not we for it."""
        cycle = self.cycle
        if cycle is None or cycle.response_complete or self.flow.write_paused:
            return False
        return bool(self.pipeline) or not cycle.more_body

    def tick(self) -> None:
        """A second has passed."""
        receiving = self._received is not self.scope
        unread = self.flow.write_paused or self.transport.is_closing()
        stage = (receiving, unread)
        if stage != self._stage or self.scope is not self._timed or self.is_being_answered():
            self._stage, self._timed, self._stage_seconds = stage, self.scope, 0
            return
        self._stage_seconds += 1
        port = self._port
        idle_seconds = port.silent_seconds if self._received is None else IDLE_SECONDS
        if self._stage_seconds < (port.request_seconds if receiving or unread else idle_seconds):
            return
        if receiving and not unread:
            self.refuse(408, f"a request must arrive within {port.request_seconds} s")
            return
        port.refused["408"] += unread or self._received is None
        self.transport.abort()

    def refuse(self, status: int, problem: str) -> None:
        """Read no more and close, after any answers that are owed."""
        if not self._refused and status != 400:  # scanners' noise must not look like bad bids
            self._port.refused[str(status)] += 1
        self._refused, self._at_once_bytes = True, 0
        self.flow.unparsed, self._offset = b"", 0
        self._port.charge(self, 0)
        cycle = self.cycle
        if self.is_being_answered() and not cycle.more_body:
            cycle.keep_alive = False
        elif self.flow.write_paused or self.pipeline:
            self.transport.abort()
        elif not self.transport.is_closing():
            if cycle is None or cycle.scope is not self.scope or not cycle.response_started:
                body = msgspec.json.encode(Problem(problem))
                retry = b"retry-after: 1\r\n" if status == 503 else b""
                self.transport.write(STATUS_LINE[status] + retry + _REFUSAL % (len(body), body))
            if cycle is not None:
                cycle.disconnected = True
            self.transport.close()
