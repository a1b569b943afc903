"""The HTTP surface, on a real server."""

import json
import socket

import httpx
import pytest

from tests.support.machine import free_port
from tests.support.service import ADMIN, ADMIN_KEY, serving

API_KEY = "test-api-key"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    settings = {"api_key": API_KEY, "feedback_port": free_port(), "learner": "bayesmab"}
    with serving(tmp_path_factory.mktemp("routes"), clock="manual", **settings) as service:
        yield service
        assert "Traceback" not in service.log()


@pytest.fixture
def exchange(service):
    """A caller with no key, on the public port."""
    url = f"http://127.0.0.1:{service.settings['feedback_port']}"
    with httpx.Client(base_url=url, trust_env=False) as client:
        yield client


@pytest.fixture
def placement(request):
    return request.node.name[:250]


@pytest.fixture
def ticket(service, placement):
    return service.shade({"placement": placement, "value": 4})["ticket"]


def settled(service, placement):
    service.advance()
    return service.counts(placement)


def test_a_bid_needs_no_content_type_and_takes_numeric_strings_and_nulls(service):
    body = '{"placement": 7, "value": "3.5", "floor": "3.4", "tick": null, "at": "1"}'
    answer = service.http.post("/shade", content=body).json()
    assert list(answer) == ["bid", "win_rate", "ticket", "source"]
    assert 3.4 <= answer["bid"] <= 3.5


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        *((f'"value": {bad}', "value") for bad in ("NaN", "Infinity", "1e999", "-1", "1.1e12")),
        *((f'"value": {bad}', "value") for bad in ("true", "null", '"nan"', '""', "[]", "9" * 400)),
        ('"floor": 1', "value"),
        ('"value": 1, "flor": 1', "flor"),
        ('"value": 1, "floor": -0.5', "floor"),
        ('"value": 1, "floor": false', "floor"),
        ('"value": 1, "tick": 0', "tick"),
        ('"value": 1, "at": 4', "at"),
        ('"value": 1, "at": true', "at"),
        pytest.param(f'"value": 1, "at": {"9" * 400}', "at", id="a long number"),
        ('"value": 1, "exchange": ""', "exchange"),
        ('"value": 1, "own_bid": 2', "own_bid"),
        ('"value": 1, "max_shade": 1.5', "max_shade"),
        *(
            (f'"value": 1, "placement": {bad}', "placement")
            for bad in ('""', "true", "1.5", "null")
        ),
        (f'"value": 1, "placement": "{"x" * 257}"', "placement"),
    ],
    ids=lambda text: text[:40],
)
def test_a_bad_impression_is_named_and_its_neighbours_are_answered(service, fields, named):
    bad = f'{{"placement": "bad", {fields}}}'
    alone = service.http.post("/shade", content=bad)
    assert alone.status_code == 422
    assert named in alone.json()["error"]
    among = service.http.post("/shade", content=f'[{bad}, {{"placement": "p", "value": 1}}]').json()
    assert among[0] == {"bid": None, "ticket": None, "error": alone.json()["error"]}
    assert among[1]["bid"] > 0
    assert settled(service, "bad") == (0, 0, 0, 0)


@pytest.mark.parametrize("path", ["/shade", "/feedback", "/actions"])
@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"\xff\xfe", b"7", b"null", b"[" * 100_000, b'{"ticket": "\\ud800"}'],
    ids=lambda body: repr(body[:20]),
)
def test_a_body_that_is_not_a_request_gets_a_4xx(service, path, body):
    reply = service.http.post(path, content=body)
    assert reply.status_code in (400, 422)
    assert reply.json()["error"]


@pytest.mark.parametrize("path", ["/shade", "/feedback", "/actions"])
def test_limits(service, path):
    item = {"placement": "p", "value": 0} if path == "/shade" else {"ticket": "t"}
    assert service.http.post(path, json=[]).status_code == 200
    assert service.http.post(path, json=[item] * 10_000).status_code == 200
    assert service.http.post(path, json=[item] * 10_001).status_code == 413
    assert service.http.post(path, json=[0] * 10_001).status_code == 413
    assert service.http.post(path, content=b"[]".ljust(4 * 2**20)).status_code == 200
    assert service.http.post(path, content=iter([b" " * 2**20] * 5)).status_code == 413


def test_an_oversize_body_is_refused_before_it_is_sent(service):
    head = f"POST /shade HTTP/1.1\r\nAuthorization: Bearer {API_KEY}\r\nContent-Length: 99999999"
    with socket.create_connection(("127.0.0.1", service.settings["port"]), 30) as connection:
        connection.sendall(head.encode() + b"\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize(
    "price", ["${AUCTION_MIN_TO_WIN}", "%24%7BAUCTION_MIN_TO_WIN%7D", "", "NaN", "-1", "1,5", "%ff"]
)
def test_a_win_with_an_unusable_price_is_a_win(service, exchange, placement, ticket, method, price):
    before = service.metric("notice_prices_total", result="unusable")
    url = f"/feedback?ticket={ticket}&won=1&min_to_win={price}&cachebuster=1"
    reply = exchange.request(method, url, content=b"<vast/>" if method == "POST" else None)
    assert reply.json() == {"accepted": 1, "rejected": []}
    assert reply.headers["cache-control"] == "no-store"
    assert settled(service, placement) == (1, 1, 0, 0)
    assert service.metric("notice_prices_total", result="unusable") == before + 1


@pytest.mark.parametrize("price", ["NaN", "1e999", "[1]", "true", '"x"'])
def test_so_is_one_in_json(service, placement, ticket, price):
    body = f'{{"ticket": "{ticket}", "won": 1, "min_to_win": {price}}}'
    assert service.http.post("/feedback", content=body).status_code == 200
    assert settled(service, placement) == (1, 1, 0, 0)


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ("", 422),
        ("&min_to_win=1", 422),
        ("&won=", 422),
        ("&won=maybe", 422),
        ("&loss_reason=-3", 422),
        ("&loss_reason=outbid", 422),
        ("x&won=1", 422),
        ("&won=1&bid=1", 401),
        ("&sent=false", 401),
        ("&loss_reason=", 200),
        ("&loss_reason=${AUCTION_LOSS}", 200),
        ("&loss_reason=%2524%257BAUCTION_LOSS%257D", 200),
        ("&won=1&min_to_win=AUDIT", 200),
    ],
)
def test_notices_that_change_nothing(service, exchange, placement, ticket, query, status):
    assert exchange.get(f"/feedback?ticket={ticket}{query}").status_code == status
    assert settled(service, placement) == (1, 0, 0, 0)


def test_a_batch_keeps_its_good_notices(service, placement, ticket):
    forged = ticket[::-1]
    receipt = service.feedback(
        [{"ticket": forged, "won": True}, {"ticket": ticket, "sent": False}, {"won": True}]
    )
    assert receipt["accepted"] == 1
    assert [one["index"] for one in receipt["rejected"]] == [0, 2]
    assert all("ticket" in one["error"] for one in receipt["rejected"])
    assert settled(service, placement) == (1, 0, 0, 1)


def test_an_expired_ticket_changes_nothing(service, placement, ticket):
    service.advance(10_801)
    assert service.http.post("/feedback", json={"ticket": ticket, "won": True}).status_code == 410
    assert settled(service, placement) == (1, 0, 1, 0)


@pytest.mark.parametrize(
    "name",
    [
        "{a}b",
        "a'\"b",
        "../a/b",
        "a\nb\r",
        "\0",
        "广告位",
        "🙂" * 256,
        " a",
        "%s{0}",
        "<script>",
        "a:b",
    ],
    ids=range(11),
)
def test_any_text_is_a_name(service, name):
    answers = service.shade([{"placement": name, "exchange": name, "value": 1}] * 2)
    service.feedback({"ticket": answers[0]["ticket"], "won": True})
    service.advance()
    assert service.counts(name, exchange=name) == (2, 1, 0, 0)
    assert service.metric("bids_total", exchange=name) == 2


@pytest.mark.parametrize("authorization", [None, "Bearer wrong", "Bearer", f"Basic {API_KEY}"])
def test_keys_are_needed(service, authorization):
    headers = {"Authorization": authorization} if authorization else {}
    with httpx.Client(base_url=service.url, headers=headers, trust_env=False) as stranger:
        for path in ("/shade", "/actions", "/admin/clock"):
            assert stranger.post(path, json={"advance": 0}).status_code == 401
        assert stranger.get("/healthz").status_code == 200


def test_each_key_opens_only_its_own_door(service):
    assert service.http.get("/admin/placement?placement=p").status_code == 401
    assert service.http.post("/shade", json={}, headers=ADMIN).status_code == 401


@pytest.mark.parametrize(
    "path", ["/shade", "/actions", "/metrics", "/admin/placement", "/docs", "/openapi.json", "/ui"]
)
def test_the_public_port_serves_only_notices(exchange, path):
    assert exchange.get(path, headers=ADMIN).status_code == 404
    assert exchange.post(path, headers={"Authorization": f"Bearer {API_KEY}"}).status_code == 404


def test_no_secret_or_value_is_repeated(service):
    replies = [
        service.http.post("/shade", json={"placement": "p", "value": value, **more})
        for value in (7654.321, "7654.321x", -7654.321)
        for more in ({"flor": 7654.321}, {"own_bid": 17654.321}, {"floor": "7654.321!"})
    ]
    replies.append(service.http.post("/shade", content='{"value": 7654.321,,}'))
    assert {reply.status_code for reply in replies} == {400, 422}
    text = "".join(reply.text for reply in replies) + service.log()
    assert "7654" not in text
    text += service.http.get("/metrics").text + service.http.get("/openapi.json").text
    assert API_KEY not in text
    assert ADMIN_KEY not in text


def test_the_openapi_document_covers_the_hot_routes(service):
    document = service.http.get("/openapi.json").json()
    assert {"/shade", "/feedback", "/actions", "/admin/placement"} <= set(document["paths"])
    assert "Impression" in json.dumps(document["paths"]["/shade"])
    assert service.http.get("/docs").status_code == 200
    assert service.http.get("/shade").headers["allow"] == "POST"
