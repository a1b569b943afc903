"""/shade, /openrtb, /feedback and /actions as plain ASGI, in front of the FastAPI application."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from time import perf_counter
from typing import Any, TypeVar, cast

import msgspec
from starlette.types import ASGIApp, Receive, Scope, Send

from bidshade.core.schemas import (
    MOST_BYTES,
    Action,
    Answer,
    BadInput,
    Impression,
    Notice,
    Problem,
    Receipt,
    Refusal,
    Rejection,
)
from bidshade.openrtb.parsing import read_pair
from bidshade.openrtb.translator import Translator, check_exchange
from bidshade.serving.intake import Intake
from bidshade.serving.parsing import Parser
from bidshade.serving.shader import Shader
from bidshade.serving.store_view import StoreView
from bidshade.settings import reveal
from bidshade.store.base import StoreError
from bidshade.web import cors
from bidshade.web.auth import bears
from bidshade.web.backlog import Backlog
from bidshade.web.bodies import read_body, unpacked
from bidshade.web.metrics.meter import Meter
from bidshade.web.ports import TURN_SECONDS, Port
from bidshade.web.public_bodies import SMALL_BYTES, PublicBodies

T = TypeVar("T")
OPENRTB = "/openrtb/"  # and then an exchange's name
# Each takes arrays too, but a generated client needs a path of its own for them.
BATCHES = {f"{path}/batch": path for path in ("/shade", "/feedback", "/actions")}
METHODS = {
    **dict.fromkeys(["/shade", "/openrtb", "/actions", *BATCHES], ("POST",)),
    "/feedback": ("GET", "POST", "OPTIONS"),
}
HEALTH_PATHS = ("/healthz", "/")  # on the public port; load balancers check / unless told otherwise
BIDS_A_TURN = 256  # then other requests get the event loop
AT_ONCE_BYTES = 32_000  # as many, or half as many with every field
LONG_PAIR_BYTES = 131_072  # a longer one may hold so many bids that it is left to a thread
OVERLOADED = "more bids are asked for than can be answered in time: use your fallback"
_JSON = (b"content-type", b"application/json")
_NO_CACHE = (b"cache-control", b"no-store")
_EXTRA_HEADERS = {401: [(b"www-authenticate", b"Bearer")], 503: [(b"retry-after", b"1")]}
_encode = msgspec.json.Encoder().encode


class BidRoutes:
    def __init__(
        self,
        rest: ASGIApp,
        view: StoreView,
        shader: Shader,
        intake: Intake,
        translator: Translator,
        meter: Meter,
    ) -> None:
        self._translator = translator
        self._rest, self._intake, self._reader = rest, intake, intake.reader
        self._shade, self._clock = shader.shade, view.clock
        self._key = (reveal(view.settings.api_key) or "").encode()
        self._public_port = view.settings.feedback_port
        self._impressions, self._notices = Parser(Impression), Parser(Notice)
        self._actions = Parser(Action)
        self._meter = meter
        self._ports = {
            public: Port(meter.refused[public], public=public) for public in (False, True)
        }
        self.backlog = Backlog(view.settings.longest_wait)
        self._public_bodies = PublicBodies()
        self._time = {route: samples.append for route, samples in meter.latencies.items()}

    def port_at(self, address: tuple[str, int | None] | None) -> Port:
        return self._ports[address is not None and address[1] == self._public_port]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path: str = scope.get("path", "")
        public = self._public_port and path and scope["server"][1] == self._public_port
        if public and path in HEALTH_PATHS:
            return await self._rest({**scope, "path": "/healthz"}, receive, send)
        exchange = ""
        if path.startswith(OPENRTB):
            path, exchange = "/openrtb", path.removeprefix(OPENRTB)
        if path not in METHODS and not public:
            return await self._rest(scope, receive, send)
        if path == "/feedback" and scope["method"] == "OPTIONS":
            headers = cors.preflight(scope, METHODS[path])
            await send({"type": "http.response.start", "status": 204, "headers": headers})
            return await send({"type": "http.response.body"})
        began, status, headers = perf_counter(), 200, [_JSON]
        route, batch = BATCHES.get(path, path), path in BATCHES
        try:
            if public and route != "/feedback":
                raise BadInput("this port serves only /feedback", 404)
            if scope["method"] not in METHODS[path]:
                headers.append((b"allow", ", ".join(METHODS[path]).encode()))
                raise BadInput(f"{path} takes {' or '.join(METHODS[path])}", 405)
            from_bidder = bears(scope["headers"], self._key) if self._key else not public
            if route == "/feedback":
                headers += (_NO_CACHE, *cors.allow_origin(scope))
                body = _encode(await self._feedback(scope, receive, from_bidder))
            elif not from_bidder:
                raise BadInput(f"{path} needs `Authorization: Bearer` with the API key", 401)
            else:
                given, gzipped = await read_body(scope, receive)
                queued = self._ports[False].queued
                if route != "/actions" and not self.backlog.admits(perf_counter(), queued):
                    raise BadInput(OVERLOADED, 503)
                given = await unpacked(given, gzipped)
                if route == "/openrtb":
                    body = await self._openrtb(check_exchange(exchange), given)
                elif route == "/actions":
                    actions = self._actions.body(given)
                    body = _encode(await self._take(self._reader.action, actions, from_bidder))
                elif isinstance(asked := self._impressions.body(given), list):
                    route, body = "/shade batch", _encode(await self._shade_all(asked))
                elif batch:
                    raise BadInput("Expected an array of impressions")
                else:
                    body = _encode(self._shade(asked, int(self._clock())))
            self._time[route](perf_counter() - began)
        except (BadInput, StoreError) as error:
            status = error.status if isinstance(error, BadInput) else 503
            headers += _EXTRA_HEADERS.get(status, ())
            body = _encode(Problem(str(error)))
            self._meter.refused[bool(public)][str(status)] += 1
        if body:
            headers.append((b"content-length", b"%d" % len(body)))
        else:
            status, headers = 204, []
        await send({"type": "http.response.start", "status": status, "headers": headers})
        return await send({"type": "http.response.body", "body": body})

    def openrtb_at_once(
        self, exchange: str, scope: Mapping[str, Any], given: bytes, began: float
    ) -> bytes | None:
        """As `shade_at_once`, for a pair. An empty reply means that no bid is left."""
        if len(given) > AT_ONCE_BYTES or (self._key and not bears(scope["headers"], self._key)):
            return None
        try:
            pair, body = read_pair(given)
            if pair.response is not None:
                now = int(self._clock())
                reply = self._translator.answer(exchange, pair, body, body is not given, now)
            elif self._translator.feedback_in(pair):
                return None
            else:
                reply = b""
        except (BadInput, StoreError):
            return None
        self._time["/openrtb"](perf_counter() - began)
        return reply

    async def _openrtb(self, exchange: str, given: bytes) -> bytes:
        pair, body = await _aside(given, read_pair, given)
        if pair.response is not None:
            mended, now = body is not given, int(self._clock())
            return await _aside(given, self._translator.answer, exchange, pair, body, mended, now)
        if notices := await _aside(given, self._translator.feedback_in, pair):
            await self._intake.take(self._reader.notice, notices, True)
        return b""

    def shade_at_once(
        self, scope: Mapping[str, Any], body: bytes, began: float, batch: bool
    ) -> bytes | None:
        """The reply to a `POST /shade`, or None, with nothing done, if it needs the long way."""
        if len(body) > AT_ONCE_BYTES:
            return None
        if self._key and not bears(scope["headers"], self._key):
            return None
        try:
            asked = self._impressions.body(body)
            if isinstance(asked, list):
                if len(asked) > BIDS_A_TURN:
                    return None
                route, reply = "/shade batch", _encode(self._shade_some(asked))
            elif batch:
                return None
            else:
                route, reply = "/shade", _encode(self._shade(asked, int(self._clock())))
        except (BadInput, StoreError):
            return None
        self._time[route](perf_counter() - began)
        return reply

    async def _shade_all(self, asked: Sequence[Impression | BadInput]) -> list[Answer | Refusal]:
        answers = self._shade_some(asked[:BIDS_A_TURN])
        while len(answers) < len(asked):
            await asyncio.sleep(0)
            answers += self._shade_some(asked[len(answers) : len(answers) + BIDS_A_TURN])
        return answers

    def _shade_some(self, asked: Sequence[Impression | BadInput]) -> list[Answer | Refusal]:
        shade, now = self._shade, int(self._clock())
        answers: list[Answer | Refusal] = []
        for ask in asked:
            try:
                if type(ask) is not Impression:
                    raise cast(BadInput, ask)
                answers.append(shade(ask, now))
            except BadInput as error:
                answers.append(Refusal(str(error.with_traceback(None))))
                self._meter.refused_impressions["/shade batch"] += 1
        return answers

    async def _feedback(self, scope: Scope, receive: Receive, from_bidder: bool) -> Receipt:
        """A ticket in the query makes it the notice, whatever body an exchange posts with it."""
        query = scope["query_string"]
        notices: object = None
        try:
            if query and (notices := self._notices.query(query, from_bidder)):
                return await self._take(self._reader.notice, notices, from_bidder)
            body, gzipped = await read_body(scope, receive)
            if not body:
                raise BadInput("Expected `ticket`, in the query or in a JSON body")
            if from_bidder:
                notices = await self._parse_notices(await unpacked(body, gzipped), MOST_BYTES)
                return await self._take(self._reader.notice, notices, from_bidder)
            async with self._public_bodies.admitted(body, gzipped) as plain:
                notices = await self._parse_notices(plain, SMALL_BYTES)
                return await self._take(self._reader.notice, notices, from_bidder)
        except BadInput as error:
            if notices is None and error.status != 503:  # the intake counts those that it sees
                self._intake.received["invalid"] += 1
            raise

    async def _parse_notices(
        self, body: bytes, longest: int
    ) -> Notice | Sequence[Notice | BadInput]:
        parsed = self._notices.lazily(body, longest)
        if not isinstance(parsed, Iterator):
            return parsed
        listed: list[Notice | BadInput] = []
        until = perf_counter() + TURN_SECONDS
        for item in parsed:
            listed.append(item)
            if perf_counter() > until:
                await asyncio.sleep(0)
                until = perf_counter() + TURN_SECONDS
        return listed

    async def _take(self, check: Any, given: object, from_bidder: bool) -> Receipt:
        items = given if isinstance(given, list) else [given]
        rejected = await self._intake.take(check, items, from_bidder)
        if rejected and items is not given:
            raise rejected.pop(0)  # or the error and this frame would keep each other
        errors = [Rejection(index, str(error)) for index, error in rejected.items()]
        return Receipt(len(items) - len(errors), errors)


async def _aside(body: bytes, call: Callable[..., T], *arguments: object) -> T:
    if len(body) > LONG_PAIR_BYTES:
        return await asyncio.to_thread(call, *arguments)
    return call(*arguments)
