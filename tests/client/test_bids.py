"""Both clients against the real service."""

import asyncio
import math
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pytest

from bidshade.client import (
    Action,
    AsyncClient,
    BadInput,
    Client,
    Impression,
    Notice,
    Refusal,
    ShadowAnswer,
    Stats,
)
from tests.support.machine import wait_for
from tests.support.service import environment


def test_bids_notices_and_actions_arrive_by_the_close(service, connect, tmp_path):
    client, name = connect(service.url), tmp_path.name
    won, lost = (client.shade(Impression(name, 4, floor=1, tick=0.25, exchange=name)) for _ in "ab")
    assert 1 <= won.bid <= 4
    assert won.bid % 0.25 == 0
    client.notify(Notice(won.ticket, won=True, min_to_win=1))
    client.notify(Notice(lost.ticket, loss_reason=102))
    client.report(Action(won.ticket, revenue=30))
    client.close()
    service.advance()
    assert service.counts(name, exchange=name) == (2, 1, 1, 0)
    assert service.metric("revenue_total", exchange=name) == 30
    assert client.stats == Stats(answered=2, delivered=3)


def test_many_of_the_longest_impressions_are_answered_in_order(service, connect):
    name = "\x01" * 256  # six bytes each in JSON: together they are far past one body
    asks = [Impression(name, n + 1, exchange=name, key=name, at=2) for n in range(1200)]
    asks[7] = Impression("p", math.nan)
    answers = connect(service.url).shade_many(asks)
    assert "$.value" in answers.pop(7).error
    assert [(a.bid, a.source) for a in answers] == [
        (n + 1, "unshaded") for n in range(1200) if n != 7
    ]


def test_what_only_the_service_refuses_is_refused_alone_and_among_others(service, connect):
    client, bad = connect(service.url), Impression(10**300, 1)
    with pytest.raises(BadInput, match="placement"):
        client.shade(bad)
    refused, answered = client.shade_many([bad, Impression("p", 1)])
    assert isinstance(refused, Refusal)
    assert answered.ticket
    assert client.shade_many([]) == []


def test_a_shadow_answer_has_the_shaded_bid(service, connect):
    answer = connect(service.url).shade(Impression("p", 4, own_bid=3.9))
    assert isinstance(answer, ShadowAnswer)
    assert answer.shaded_bid < answer.bid == 3.9


@pytest.mark.parametrize("value", [np.float32(2.5), np.float64(2.5), Decimal("2.5"), "2.5"])
def test_numbers_of_other_types_are_numbers(service, connect, value):
    assert connect(service.url).shade(Impression(np.int64(7), value, at=2)).bid == 2.5


def test_a_wrong_key_falls_back_and_is_logged_once(service, connect, caplog):
    client = connect(service.url, api_key="wrong", connections=1)
    assert {client.shade(Impression("p", 1)).source for _ in range(3)} == {"fallback"}
    assert caplog.text.count("status 401") == 1
    assert "wrong" not in caplog.text


def test_a_bid_that_comes_late_is_voided_and_not_lost(service, connect, tmp_path):
    client, name = connect(service.url), tmp_path.name
    client.shade(Impression("another", 4))
    service.process.send_signal(signal.SIGSTOP)
    try:
        assert client.shade(Impression(name, 4), deadline=0.3).source == "fallback"
    finally:
        service.process.send_signal(signal.SIGCONT)
    wait_for(lambda: client.stats.late)
    assert client.flush()
    service.advance()
    assert service.counts(name) == (1, 0, 0, 1)


def test_concurrent_threads_and_tasks_each_get_their_own_answer(service):
    asks = [Impression("p", n + 1, at=2) for n in range(600)]
    options = {"api_key": service.key, "deadline": 60}

    async def gather():
        async with AsyncClient(service.url, **options) as client:
            return await asyncio.gather(*map(client.shade, asks))

    with Client(service.url, **options) as client, ThreadPoolExecutor(16) as threads:
        by_threads = list(threads.map(client.shade, asks))
    before = service.metric("request_seconds_count")
    for answers in (by_threads, asyncio.run(gather())):
        assert [(a.bid, a.source) for a in answers] == [(ask.value, "unshaded") for ask in asks]
    assert service.metric("request_seconds_count") - before < 300  # they shared requests


def test_a_forked_child_bids_and_its_notices_are_flushed_at_exit(service):
    script = """
import os, sys
from bidshade.client import Client, Impression, Notice
client = Client(deadline=60)
client.shade(Impression("parent", 1))
if os.fork():
    sys.exit(os.wait()[1] != 0)
client.notify(Notice(client.shade(Impression("forked", 1)).ticket, won=True))
heavy = {"numba", "numpy", "fastapi", "redis", "pydantic", "cryptography"} & sys.modules.keys()
assert not heavy, heavy
"""
    env = environment(url=service.url, api_key=service.key)
    subprocess.run([sys.executable, "-c", script], env=env, check=True, timeout=120)
    service.advance()
    assert service.counts("forked") == (1, 1, 0, 0)
