import pytest

from bidshade.errors import UserError
from bidshade.store.redis.url import Login, parse_url


def test_a_plain_url():
    url = parse_url("redis://localhost")
    assert (url.kind, url.addresses, url.db, url.tls) == ("single", [("localhost", 6379)], 0, None)


def test_a_login_a_database_and_tls():
    url = parse_url(" REDISS://me:a%2Fb:c@d+e@[::1]:7000/3?prefix=eu.bids\n")
    assert url.login == Login("me", "a/b:c@d+e")
    assert (url.addresses, url.db, url.tls, url.prefix) == ([("::1", 7000)], 3, {}, "eu.bids")
    assert "d+e" not in repr(url)


def test_sentinels_have_their_own_login():
    url = parse_url("redis+sentinel://:one@a,b:5000/bids/2?sentinel_password=t+w%26o@")
    assert (url.addresses, url.service, url.db) == ([("a", 26379), ("b", 5000)], "bids", 2)
    assert (url.login.password, url.sentinel_login.password) == ("one", "t+w&o@")


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("localhost:6379", "must look like"),
        ("http://:hunter2@localhost", "must look like"),
        ("redis://:hunter2/hunter2@localhost", "percent-encode"),
        ("redis://:hunter2#hunter2@localhost", "percent-encode"),
        ("redis://:hunter2?hunter2@localhost", "percent-encode"),
        ("redis://hunter2@localhost", "colon"),
        ("redis://localhost:hunter2", "port"),
        ("redis://localhost:99999", "port"),
        ("redis://[hunter2", "host"),
        ("redis://a..b", "host"),
        ("redis://:hunter2@", "no host"),
        ("redis://a,b", "several hosts"),
        ("redis://localhost/hunter2", "database"),
        ("redis://localhost?password=hunter2", "option"),
        ("redis://localhost?prefix={hunter2}", "prefix"),
        ("redis://localhost?min_replicas=-1", "min_replicas"),
        ("redis://localhost?ssl_ca_certs=ca.pem", "needs TLS"),
        ("rediss://localhost?ssl_ca_certs=absent.pem", "not a file"),
        ("redis+sentinel://:hunter2@localhost", "name the primary"),
        ("redis+cluster://localhost/1", "only database 0"),
    ],
)
def test_a_bad_url_gets_one_line_without_its_password(url, cause):
    with pytest.raises(UserError, match=cause) as caught:
        parse_url(url)
    assert "hunter2" not in str(caught.value)
    assert "\n" not in str(caught.value)
