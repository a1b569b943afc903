"""What every store promises, on every back end."""

import random
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from bidshade.store.base import SHARED, Changes
from bidshade.store.opening import open_store
from tests.support.machine import wait_for
from tests.support.redis_servers import RedisCluster, RedisSentinels, RedisServer

ODD_BYTES = [b"", b"\0", b"\0\0", b"a,b", b"{tag}", b"\r\n", b"\xff\xfe", b"0", "é".encode()]


@pytest.fixture(scope="module", params=["sqlite", "redis", "cluster", "sentinel"])
def url(request, tmp_path_factory):
    if request.param == "sqlite":
        yield None
        return
    folder = tmp_path_factory.mktemp(request.param)
    start = {
        "redis": lambda: RedisServer(folder),
        "cluster": lambda: RedisCluster(folder, secure=True),
        "sentinel": lambda: RedisSentinels(folder, secure=True),
    }
    with start[request.param]() as servers:
        yield servers.url


@pytest.fixture
def connect(url, tmp_path):
    """Opens the same empty store each time it is called."""
    if url:
        url += f"{'&' if '?' in url else '?'}prefix={uuid.uuid4().hex}"
    with ExitStack() as opened:
        yield lambda: opened.enter_context(closing(open_store(tmp_path / "data", url)))


@pytest.fixture
def store(connect):
    return connect()


def entries(store, shard, limit=10_000, after=None):
    return [entry for _, entry in store.read(shard, limit, after)]


def everything(store, shard, space, count=100):
    found, cursor = store.scan(shard, space, None, count)
    while cursor is not None:
        more, cursor = store.scan(shard, space, cursor, count)
        found |= more
    return found


def test_a_new_store_is_empty(store):
    assert store.revisions([SHARED, 0, 1]) == [b"", b"", b""]
    assert store.read(0, 10) == []
    assert store.get(0, "s", [b"k"]) == [None]
    assert store.scan(0, "s", None, 10) == ({}, None)
    assert store.spaces(0) == []
    assert store.members("g") == {}


def test_asking_for_nothing_gives_nothing(store):
    store.append({})
    assert store.revisions([]) == []
    assert store.get(0, "s", []) == []


def test_each_shard_has_its_own_log_in_order(store):
    for turn in range(3):
        store.append({shard: b"%d.%d" % (shard, turn) for shard in range(16)})
    for shard in range(16):
        assert entries(store, shard) == [b"%d.%d" % (shard, turn) for turn in range(3)]


def test_a_log_is_read_in_parts(store):
    for entry in ODD_BYTES:
        store.append({0: entry})
    first = store.read(0, 4)
    assert [entry for _, entry in first] == ODD_BYTES[:4]
    assert entries(store, 0, after=first[-1][0]) == ODD_BYTES[4:]


def test_a_commit_consumes_its_own_log_up_to_a_position(store):
    for entry in (b"a", b"b", b"c"):
        store.append({0: entry, 1: entry})
    (first, _), (second, _), _ = store.read(0, 10)
    assert store.commit(0, b"", b"1", Changes(consumed=second))
    assert entries(store, 0) == entries(store, 0, after=first) == [b"c"]
    assert entries(store, 1) == [b"a", b"b", b"c"]
    for turn, consumed in enumerate([second, first, None], start=1):
        assert store.commit(0, b"%d" % turn, b"%d" % (turn + 1), Changes(consumed=consumed))
        assert entries(store, 0) == [b"c"]


def test_positions_are_not_reused_once_a_log_has_emptied(store):
    positions = set()
    for turn in range(20):
        store.append({0: b"x"})
        [(position, _)] = store.read(0, 10)
        positions.add(position)
        assert store.commit(0, b"r" * turn, b"r" * (turn + 1), Changes(consumed=position))
    assert len(positions) == 20


def test_a_stale_commit_changes_nothing(store):
    store.append({0: b"entry"})
    assert store.commit(0, b"", b"1", Changes({"s": {b"k": b"first"}}))
    [(position, _)] = store.read(0, 1)
    late = Changes({"t": {b"k": b"late"}}, drops=["s"], consumed=position)
    assert not store.commit(0, b"", b"2", late)
    assert not store.commit(1, b"1", b"2", late)
    assert store.revisions([1, 0]) == [b"", b"1"]
    assert store.spaces(0) == ["s"]
    assert entries(store, 0) == [b"entry"]


def test_keys_values_and_revisions_are_any_bytes(store):
    items = dict(zip(ODD_BYTES, reversed(ODD_BYTES), strict=True))
    assert store.commit(SHARED, b"", b"\0\xff,", Changes({"s": dict(items)}))
    assert store.revisions([SHARED]) == [b"\0\xff,"]
    assert store.get(SHARED, "s", [*items, b"absent", b""]) == [*items.values(), None, items[b""]]
    assert everything(store, SHARED, "s", count=1) == items


def test_a_large_commit_is_whole(store):
    rng = random.Random(0)
    items = {rng.randbytes(10): rng.randbytes(rng.choice([1, 300])) for _ in range(12_001)}
    items[b"large"] = rng.randbytes(500_000)
    assert store.commit(3, b"", b"1", Changes({"s": dict(items)}))
    assert store.get(3, "s", list(items)) == list(items.values())
    assert everything(store, 3, "s", count=1000) == items
    assert store.size() > sum(map(len, items.values()))
    assert store.commit(3, b"1", b"2", Changes({"s": dict.fromkeys(items)}))
    assert store.spaces(3) == []


def test_random_commits_match_a_dictionary(store):
    rng = random.Random(1)
    names, keys = ["a", "a:1", "log", "head"], [b"%d" % key for key in range(5)]
    model = {(shard, name): {} for shard in (SHARED, 0) for name in names}
    for turn in range(60):
        shard = rng.choice([SHARED, 0])
        changes = Changes(drops=rng.sample(names, rng.randrange(2)))
        for _ in range(rng.randrange(6)):
            changes.space(rng.choice(names))[rng.choice(keys)] = rng.choice([None, b"%d" % turn])
        assert store.commit(shard, store.revisions([shard])[0], b"%d" % turn, changes)
        for name in names:
            kept = {} if name in changes.drops else model[shard, name]
            merged = kept | changes.writes.get(name, {})
            model[shard, name] = {key: value for key, value in merged.items() if value}
            assert everything(store, shard, name) == model[shard, name]
        assert store.spaces(shard) == sorted(name for name in names if model[shard, name])


def test_a_scan_finds_keys_that_stay_while_others_come_and_go(store):
    staying = {b"stay%d" % key: b"x" * 100 for key in range(600)}
    assert store.commit(0, b"", b"r", Changes({"s": dict(staying)}))
    found, cursor = store.scan(0, "s", None, 50)
    turn = 0
    while cursor is not None:
        turn += 1
        passing = {b"%d.%d" % (turn, key): b"y" for key in range(100)}
        passing |= {b"%d.%d" % (turn - 1, key): None for key in range(100)}
        assert store.commit(0, b"r", b"r", Changes({"s": passing}))
        more, cursor = store.scan(0, "s", cursor, 50)
        found |= more
    assert turn > 2
    assert staying.keys() <= found.keys()


def test_racing_writers_count_each_entry_once(connect):
    shared = connect()

    def append_and_consume(store):
        for _ in range(25):
            store.append({0: b"x"})
            [revision] = store.revisions([0])
            if unread := store.read(0, 100):
                total = b"%d" % (int(revision or 0) + len(unread))
                store.commit(0, revision, total, Changes(consumed=unread[-1][0]))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(append_and_consume, [shared, shared, connect(), connect()]))
    assert int(shared.revisions([0])[0]) + len(shared.read(0, 100)) == 100


def test_state_outlives_its_connection(connect):
    first = connect()
    first.append({0: b"entry"})
    assert first.commit(0, b"", b"1", Changes({"s": {b"k": b"v"}}))
    first.close()
    second = connect()
    assert (entries(second, 0), second.get(0, "s", [b"k"])) == ([b"entry"], [b"v"])


def test_leases_are_renewed_left_and_lapse(store):
    store.lease("g", "stays", b"old", 600)
    store.lease("g", "stays", b"\0new", 600)
    store.lease("g", "leaves é", b"", 600)
    store.lease("other", "stays", b"elsewhere", 600)
    assert store.members("g") == {"stays": b"\0new", "leaves é": b""}
    store.lease("g", "leaves é", b"", 0)
    assert store.members("g") == {"stays": b"\0new"}
    store.lease("g", "lapses", b"", 0.05)
    wait_for(lambda: store.members("g") == {"stays": b"\0new"})


def test_the_shipped_settings_have_no_weakness(store):
    assert store.weaknesses() == []
