"""State that is damaged, from a later release, or growing."""

from zlib import crc32

import pytest

from bidshade.core.records import exchange_id, placement_id
from bidshade.core.store_keys import (
    FEED_SPACE,
    PLACEMENTS_SPACE,
    SHARD_SPACE,
    SHARED_KEY,
    SHARED_SPACE,
    SUMMARY_KEY,
    placement_key,
    state_space,
    table_space,
)
from bidshade.state import envelope
from bidshade.state.backup import export
from bidshade.store.base import SHARED, Changes
from tests.support.machine import free_port, wait_for

STATES, TABLES = state_space("adaptive"), table_space("adaptive")


def key_of(placement):
    return placement_key(placement_id(exchange_id("default"), placement))


def overwrite(store, shard, space, key, record):
    """Behind the service's back: the revision stays as it was."""

    def attempt():
        [revision] = store.revisions([shard])
        return store.commit(shard, revision, revision, Changes({space: {key: record}}))

    wait_for(attempt)


def play(replica, placements, bids=100):
    answers = replica.shade([{"placement": p, "value": 4} for p in placements for _ in range(bids)])
    replica.feedback([{"ticket": a["ticket"], "won": n % 2 == 0} for n, a in enumerate(answers)])
    return answers


def from_a_later_release(record):
    contents = bytes([envelope.FORMAT + 1]) + record[1:-4]
    return contents + crc32(contents).to_bytes(4, "little")


def test_damage_is_reported_and_touches_only_its_own_placement(fleet):
    fleet.use_redis()
    fleet.settings |= {"clock": "manual", "shards": 1}
    replica, store = fleet.serve(learn=True), fleet.store()
    names = ["sound", "bad posterior", "bad table", "bad counts", "unfit"]
    play(replica, names)
    replica.advance(1)
    for name, space in zip(names[1:], (STATES, TABLES, PLACEMENTS_SPACE), strict=False):
        [record] = store.get(0, space, [key_of(name)])
        overwrite(store, 0, space, key_of(name), record[: len(record) // 2])
    overwrite(store, 0, STATES, key_of("unfit"), envelope.wrap(b"\x01not a posterior"))
    store.append({0: b"not an entry"})

    newcomer = fleet.serve()
    sources = {name: newcomer.shade({"placement": name, "value": 4})["source"] for name in names}
    assert sources == dict.fromkeys(names, "learned") | {"bad table": "prior"}
    for _ in range(2):
        play(replica, names)
        replica.advance(3600)
    assert replica.counts("sound") == (301, 150, 151, 0)
    assert replica.counts("unfit") == (301, 150, 151, 0)
    assert {answer["source"] for answer in play(newcomer, names)} == {"learned"}
    assert replica.metric("learner_faults_total", kind="damaged_record") >= 3
    assert replica.metric("learner_faults_total", kind="failed_fit") == 1
    assert replica.metric("rolls_total") == 2
    assert "'unfit' failed" in replica.log()
    assert "is damaged" in replica.log()


def test_state_from_a_later_release_is_refused_and_left_as_it_is(fleet):
    fleet.settings["shards"] = 1
    fleet.use_redis()
    learner, replica, store = fleet.learn(), fleet.serve(), fleet.store()
    play(replica, ["p"])
    [posterior] = wait_for(lambda: list(filter(None, store.get(0, STATES, [key_of("p")]))))
    later = from_a_later_release(posterior)
    overwrite(store, 0, STATES, key_of("p"), later)
    play(replica, ["p"])
    wait_for(lambda: "needs a later bidshade" in learner.log())
    assert store.get(0, STATES, [key_of("p")]) == [later]
    overwrite(store, 0, STATES, key_of("p"), posterior)  # the notices have waited in the log
    wait_for(lambda: replica.counts("p") == (200, 100, 100, 0))

    learner.stop()
    for command, shard, space, key in [
        ("serve", 0, SHARD_SPACE, SUMMARY_KEY),
        ("learn", SHARED, SHARED_SPACE, SHARED_KEY),
    ]:
        later = from_a_later_release(*store.get(shard, space, [key]))
        overwrite(store, shard, space, key, later)
        refusal = fleet.run(command, port=free_port())
        assert refusal.returncode == 1
        # A slow start is worth a line of its own.
        [line] = [one for one in refusal.stderr.splitlines() if " INFO " not in one]
        assert "needs a later bidshade" in line
        assert store.get(shard, space, [key]) == [later]


@pytest.mark.slow
def test_the_store_stops_growing_under_steady_traffic(either_fleet, tmp_path):
    fleet = either_fleet
    fleet.settings |= {"clock": "manual", "shards": 1, "idle_days": 7}
    replica, store = fleet.serve(learn=True), fleet.store()

    def size_after(turns):
        """Each turn is three days, and brings placements that are never seen again."""
        for turn in turns:
            play(replica, ["steady", *(f"{turn:03}.{n}" for n in range(5))], bids=20)
            replica.shade([{"placement": "steady", "value": 4}] * 50)
            replica.advance(3 * 86_400)
        export(store, tmp_path / "everything")
        # The feed is a ring, whose bytes depend on how the turns happened to fall into commits.
        feed, _ = store.scan(0, FEED_SPACE, None, 10_000)
        assert len(feed) <= 128
        assert max(map(len, feed.values())) < 600  # one turn's changes, however many went before
        # Each day's savings are kept for years, and must cost only a few sums.
        spaces = [space for space in store.spaces(0) if space.startswith("savings:96:")]
        days = sum(
            len(k + v) + 4 for s in spaces for k, v in store.scan(0, s, None, 10_000)[0].items()
        )
        assert days < 300 * (turns[-1] + 1)
        return (tmp_path / "everything").stat().st_size - sum(map(len, feed.values())) - days

    early, settled, late = (
        size_after(range(5)),
        size_after(range(5, 70)),
        size_after(range(70, 100)),
    )
    assert early < settled
    assert late < settled * 1.01
    assert store.read(0, 1) == []
    assert replica.counts("steady")[0] == 7000
    assert replica.metric("placements") <= 1 + 3 * 5
    assert replica.metric("tables") <= 1 + 3 * 5
