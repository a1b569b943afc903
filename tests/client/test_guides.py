"""What docs/integration.md and docs/client.md tell a user to write, run as it stands."""

import json
import re
import sys
from string import Template

import pytest

from bidshade.client import Client
from bidshade.settings import Settings
from tests.support.machine import CHECKOUT, output_of
from tests.support.service import environment

GUIDE = (CHECKOUT / "docs/integration.md").read_text()
URLS = dict(re.findall(r"^([nbl]url) +https://notices.example(\S+)$", GUIDE, re.M))
WIN, LOSS, VOID, NOTHING = (1, 1, 0, 0), (1, 0, 1, 0), (1, 0, 0, 1), (1, 0, 0, 0)


def python_in(page):
    return re.search(r"```python\n(.*?)```", page, re.S)[1]


@pytest.fixture
def outcomes(service, tmp_path):
    """Makes a bid of 2 for each case, lets `send` report on it, and gives each one's counts."""

    def play(cases, send):
        names = [f"{tmp_path.name}-{number}" for number in range(len(cases))]
        answers = service.shade([{"placement": name, "value": 4, "own_bid": 2} for name in names])
        for case, answer in zip(cases, answers, strict=True):
            send(case, answer["ticket"])
        service.advance()
        return [service.counts(name) for name in names]

    return play


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_the_url_templates_on_the_public_port(service, outcomes, method):
    cases = [
        (["nurl"], {"AUCTION_MIN_TO_WIN": "1.50"}, WIN),
        (["burl"], {"AUCTION_MIN_TO_WIN": ""}, WIN),
        (["burl", "nurl", "burl"], {}, WIN),
        (["nurl"], {"AUCTION_MIN_TO_WIN": 19.4}, WIN),
        (["nurl"], {"AUCTION_MIN_TO_WIN": "AUDIT"}, NOTHING),
        (["lurl"], {"AUCTION_LOSS": 102, "AUCTION_MIN_TO_WIN": 2.5}, LOSS),
        (["lurl"], {"AUCTION_LOSS": 100}, LOSS),
        (["lurl"], {"AUCTION_LOSS": 0}, WIN),
        (["lurl"], {"AUCTION_LOSS": 203}, VOID),
        (["lurl"], {"AUCTION_LOSS": ""}, NOTHING),
        (["lurl"], {}, NOTHING),
        (["lurl", "burl"], {"AUCTION_LOSS": 102}, WIN),
    ]

    def call(case, ticket):
        for name in case[0]:
            path = Template(URLS[name]).safe_substitute(case[1]).replace("TICKET", ticket)
            reply = service.http.request(
                method, service.public_url + path, headers={"Authorization": ""}
            )
            assert reply.json() == {"accepted": 1, "rejected": []}

    usable = service.metric("notice_prices_total", result="usable")
    assert outcomes(cases, call) == [counts for _, _, counts in cases]
    assert service.metric("notice_prices_total", result="usable") == usable + 3


def test_googles_feedback(service, outcomes):
    exec(python_in(GUIDE), written := {})
    statuses = [(1, 1.2), (79, 2.4), (80, None), (72, None), (83, 1.2)]

    def forward(status, ticket):
        feedback = {"creative_status_code": status[0], "minimum_bid_to_win": status[1]}
        tokens = [feedback | {"event_notification_token": {"payload": ticket}}, feedback]
        assert len(ticket.encode()) <= 64
        with Client(service.url, api_key=service.key) as client:
            for notice in written["google_notices"]({"ext": {"bid_feedback": tokens}}):
                client.notify(notice)

    assert outcomes(statuses, forward) == [WIN, LOSS, LOSS, VOID, NOTHING]


def test_bids_that_the_bidder_changes_or_drops(service, outcomes):
    def send(body, ticket):
        notice = json.loads(body.replace("TICKET", ticket))
        unkeyed = service.http.post("/feedback", json=notice, headers={"Authorization": ""})
        assert unkeyed.status_code == 401
        service.feedback(notice)
        if "loss_reason" in notice:  # the exchange's notice follows
            service.feedback({"ticket": ticket, "won": True})

    service.advance()
    spend = service.metric("spend")
    assert outcomes(re.findall(r"`(\{\"ticket.*\})`", GUIDE), send) == [VOID, WIN, WIN]
    assert service.metric("spend") - spend == pytest.approx(2 * 2.1)


def test_the_windows_for_each_exchange():
    settings = Settings(exchanges=re.search(r"BIDSHADE_EXCHANGES='(.*)'", GUIDE)[1])
    assert [settings.timing(name) for name in ("web", "apps", "ctv")] == [
        (60, 10_800),
        (600, 10_800),
        (1800, 21_600),
    ]


def test_the_clients_first_example(service):
    code = python_in((CHECKOUT / "docs/client.md").read_text())
    env = environment(url=service.url, api_key=service.key)
    wins = service.metric("notices_total", kind="win")
    printed = output_of(sys.executable, "-c", code.replace("()", "(deadline=60)"), env=env)
    assert 0.4 <= float(printed.split()[0]) < 3.5
    assert service.metric("notices_total", kind="win") == wins + 1
