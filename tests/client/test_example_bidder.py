"""examples/bidder.py under uvicorn, with this test as the exchange."""

import subprocess
import sys
from contextlib import contextmanager, suppress
from string import Template

import httpx
import pytest

from tests.support.machine import CHECKOUT, free_port, wait_for
from tests.support.service import environment

BANNER = {"id": "1", "tagid": "top", "banner": {"w": 300, "h": 250}, "bidfloor": 0.5}
REQUEST = {"id": "r1", "at": 1, "tmax": 60_000, "site": {"domain": "news.example"}, "imp": [BANNER]}


@contextmanager
def running_bidder(notice_url, **settings):
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "bidder:app", "--port", str(port)]
    env = environment(**settings) | {"NOTICE_URL": notice_url}

    def is_up():
        with suppress(httpx.TransportError):
            return http.get("/")

    with (
        subprocess.Popen(command, cwd=CHECKOUT / "examples", env=env) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as http,
    ):
        try:
            wait_for(is_up)
            yield http
        finally:
            process.kill()


@pytest.fixture(scope="module")
def bidder(service):
    notice_url = f"{service.public_url}/feedback"
    with running_bidder(notice_url, url=service.url, api_key=service.key) as http:
        yield http


def bids_for(bidder, request):
    reply = bidder.post("/bid/example", json=request).raise_for_status()
    if reply.status_code == 204:
        return []
    assert reply.json()["id"] == request["id"]
    return reply.json()["seatbid"][0]["bid"]


def test_an_exchange_calls_the_notice_urls_and_the_service_counts_them(service, bidder):
    dear, video = BANNER | {"id": "2", "bidfloor": 9}, {"id": "3", "video": {}}
    won, lost = bids_for(bidder, REQUEST | {"imp": [BANNER, dear, video, BANNER | {"id": "4"}]})
    assert (won["impid"], lost["impid"]) == ("1", "4")
    assert 0.5 <= won["price"] == round(won["price"], 2) < 4
    for url, price in ((won["nurl"], 0.5), (won["burl"], ""), (lost["lurl"], 5)):
        filled = Template(url).substitute(AUCTION_MIN_TO_WIN=price, AUCTION_LOSS=102)
        bidder.get(filled).raise_for_status()
    service.advance()
    assert service.counts("news.example/top", exchange="example") == (2, 1, 1, 0)


@pytest.mark.parametrize("change", [{}, {"at": 2}])
def test_absent_at_means_second_price(bidder, change):
    (bid,) = bids_for(bidder, {name: REQUEST[name] for name in REQUEST.keys() - {"at"}} | change)
    assert bid["price"] == 4
    assert "nurl" not in bid


@pytest.mark.parametrize(
    "change",
    [
        {"at": 501},
        {"test": 1},
        {"cur": ["EUR"]},
        {"imp": [BANNER | {"bidfloorcur": "EUR"}]},
        {"imp": [BANNER | {"bidfloor": -1}]},
        {"imp": [BANNER | {"pmp": {"private_auction": 1}}]},
    ],
)
def test_what_it_cannot_price_gets_no_bid(bidder, change):
    assert bids_for(bidder, REQUEST | change) == []


def test_it_bids_with_the_shader_dead():
    dead = f"http://127.0.0.1:{free_port()}"
    with running_bidder(dead, url=dead) as bidder:
        (bid,) = bids_for(bidder, REQUEST)
    assert bid["price"] == 2.8
    assert "nurl" not in bid
