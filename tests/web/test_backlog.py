"""The backlog in a model of the event loop, on a made-up clock, and then on a real socket."""

import asyncio
import socket
from http.client import HTTPResponse
from types import SimpleNamespace

import pytest
import uvicorn

from bidshade.settings import Settings
from bidshade.web import backlog
from bidshade.web.app import create_app
from bidshade.web.server import UVICORN

LONGEST_WAIT = 0.01


class Loop:
    """Each turn takes all that came during the last, and replies at its end."""

    def __init__(self, monkeypatch, answer_seconds):
        self.now, self.answer_seconds, self.due = 1.0, answer_seconds, []
        self.refusal_seconds = 10e-6
        self.backlog = backlog.Backlog(LONGEST_WAIT)
        loop = SimpleNamespace(call_soon=self.due.append)
        monkeypatch.setattr(backlog, "asyncio", SimpleNamespace(get_running_loop=lambda: loop))
        monkeypatch.setattr(backlog, "perf_counter", lambda: self.now)

    def turn(self, requests):
        admitted = []
        for _ in range(requests):
            admitted.append(self.backlog.admits(self.now))
            self.now += self.answer_seconds if admitted[-1] else self.refusal_seconds
        self.due.pop()()
        return admitted

    def arrivals(self, load, seconds):
        """Each request's wait, or None if it was refused, at a share of capacity."""
        gap, start, waits = self.answer_seconds / load, self.now, []
        while len(waits) < seconds / gap:
            first = start + len(waits) * gap
            self.now = max(self.now, first)
            admitted = self.turn(int((self.now - first) / gap) + 1)
            waits += [self.now - first - n * gap if one else None for n, one in enumerate(admitted)]
        return waits


@pytest.mark.parametrize("seconds", [60e-6, 400e-6], ids=["single", "batch"])
@pytest.mark.parametrize("load", [1.25, 2])
def test_past_capacity_most_of_it_is_answered_in_time_and_then_all_is_normal(
    monkeypatch, load, seconds
):
    loop = Loop(monkeypatch, seconds)
    waits = loop.arrivals(load, 3)
    in_time = sum(wait is not None and wait < LONGEST_WAIT for wait in waits)
    assert in_time > 0.7 * len(waits) / load
    assert not loop.backlog.is_holding(loop.now)
    assert all(wait and wait < LONGEST_WAIT for wait in loop.arrivals(0.9, 1))


@pytest.mark.parametrize(
    ("seconds", "requests"), [(0.05, 1), (0.001, 64), (20e-6, 450)], ids=["large", "few", "quick"]
)
def test_a_server_that_is_only_kept_busy_refuses_nothing(monkeypatch, seconds, requests):
    loop = Loop(monkeypatch, seconds)
    assert all(all(loop.turn(requests)) for _ in range(50))


def test_bursts_are_worked_off(monkeypatch):
    loop = Loop(monkeypatch, 20e-6)
    for _ in range(20):
        assert all(loop.turn(2000))
        loop.now += 0.05


def test_refusals_are_held_once_they_would_crowd_out_answers(monkeypatch):
    loop = Loop(monkeypatch, 20e-6)
    answered = [sum(loop.turn(2000)) for _ in range(8)]
    assert answered[-1] < 2000
    assert loop.backlog.is_holding(loop.now)
    assert not loop.backlog.is_holding(loop.now + 2)


@pytest.mark.parametrize("hold", [False, True])
def test_refusals_keep_the_connection_and_the_order_of_replies(tmp_path, hold):
    routes = create_app(Settings(data_dir=tmp_path, allow_unknown_controls=True))
    verdicts = iter([False, True, False, True, False])
    routes.backlog = SimpleNamespace(admits=lambda *_: next(verdicts), is_holding=lambda _: hold)
    config = uvicorn.Config(routes, **UVICORN | {"lifespan": "off"})
    small = b'{"placement": "p", "value": 2}'
    bodies = [small, small, b"[%b]" % b",".join([small] * 1000), small, small]

    def ask(address):
        with socket.create_connection(address, 30) as connection:
            head = b"POST /shade HTTP/1.1\r\nContent-Length: %d\r\n\r\n"
            connection.sendall(b"".join(head % len(body) + body for body in bodies))
            unbuffered = SimpleNamespace(makefile=lambda _: connection.makefile("rb", 0))
            for _ in bodies:
                with HTTPResponse(unbuffered) as reply:
                    reply.begin()
                    yield reply.status, reply.getheader("retry-after"), b"fallback" in reply.read()

    async def serve_and_ask():
        server = uvicorn.Server(config)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            serving = asyncio.create_task(server.serve([listener]))
            try:
                return await asyncio.to_thread(list, ask(listener.getsockname()))
            finally:
                server.should_exit = True
                await serving

    refused, answered = (503, "1", True), (200, None, False)
    assert asyncio.run(serve_and_ask()) == [refused, answered, refused, answered, refused]
    assert routes.port_at(None).refused["503"] == 3
