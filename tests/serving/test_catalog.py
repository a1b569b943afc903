"""A catalog ends up with the store's tables, however its work is sliced or interrupted."""

import gc
from contextlib import suppress
from itertools import accumulate, count
from random import Random
from unittest.mock import Mock, patch

import pytest

from bidshade.core.prior import STARTING_TABLE
from bidshade.core.records import placement_key
from bidshade.serving import pacing
from bidshade.serving.catalog import Catalog
from bidshade.serving.pacing import BRISK, LEISURELY, Pacing, fetch_everything
from bidshade.state.tables import TableChanges, encode_table, table_space, write_feed
from bidshade.state.transaction import Transaction
from bidshade.store.base import StoreError
from bidshade.store.sqlite import SqliteStore

SHARDS, EXCHANGE = 2, 7


class Publisher:
    """Writes tables as a learner does, and remembers what the store holds."""

    def __init__(self, store):
        self.store, self.tables, self._version = store, {}, 0

    def commit(self, placement, change="written", feed=True):
        self._version += 1
        name, key = f"p{placement}", placement_key(placement)
        changes, record = TableChanges(), None
        if change == "removed":
            self.tables.pop(name, None)
            changes.removed.append((EXCHANGE, name))
        else:
            self.tables[name] = STARTING_TABLE[:-8] + self._version.to_bytes(8)
            record = encode_table(EXCHANGE, name.encode(), self.tables[name])
            getattr(changes, change).append(key)
        transaction = Transaction.begin(self.store, placement % SHARDS)
        transaction.put(table_space("adaptive"), [(key, record)])
        if feed:
            write_feed(transaction, {"adaptive": changes})
        assert transaction.commit()


@pytest.fixture
def publisher(tmp_path):
    store = SqliteStore(tmp_path, durable=False)
    yield Publisher(store)
    store.close()


@pytest.fixture
def catalog(publisher):
    for placement in range(30):
        publisher.commit(placement)
    catalog = Catalog(publisher.store, "adaptive", SHARDS)
    follow(catalog, publisher)
    fetch_everything(catalog)
    return catalog


def follow(catalog, publisher):
    catalog.follow(publisher.store.revisions(range(SHARDS)))


def tables(catalog):
    return {name: listing.table for name, listing in catalog.books[EXCHANGE].items()}


@pytest.mark.parametrize("seed", range(20))
def test_any_order_of_commits_lost_feeds_slices_and_faults_converges(publisher, catalog, seed):
    rng = Random(seed)
    down = {name: Mock(side_effect=StoreError) for name in ("get", "scan")}
    steps = [lambda: follow(catalog, publisher), lambda: catalog.fetch(rng.randint(1, 8))]
    for _ in range(300):
        if rng.random() < 0.3:
            change = rng.choice(["written", "rolled", "removed"])
            publisher.commit(rng.randrange(40), change, feed=rng.random() < 0.95)
        elif rng.random() < 0.2:
            with patch.multiple(publisher.store, **down), suppress(StoreError):
                rng.choice(steps)()
        else:
            rng.choice(steps)()
    follow(catalog, publisher)
    fetch_everything(catalog)
    assert tables(catalog) == publisher.tables


def test_a_reload_keeps_serving_the_old_tables_and_then_drops_the_removed(publisher, catalog):
    publisher.commit(4, "removed", feed=False)
    follow(catalog, publisher)
    while catalog.busy:
        assert publisher.tables.items() <= tables(catalog).items()
        catalog.fetch(1)
    assert tables(catalog) == publisher.tables


def test_what_notices_taught_comes_first_and_fastest(publisher, catalog, monkeypatch):
    publisher.commit(0, "rolled")
    publisher.commit(1, feed=False)
    publisher.commit(2)
    follow(catalog, publisher)
    idle = Mock(monotonic=count(catalog.matched_at, 0.001).__next__, process_time=lambda: 0)
    monkeypatch.setattr(pacing, "time", idle)
    fetch_a_slice = Pacing().fetch_a_slice
    assert fetch_a_slice([catalog]) <= BRISK.rest
    assert BRISK.tables / BRISK.rest > LEISURELY.tables / LEISURELY.rest
    stale = {name for name, table in tables(catalog).items() if table != publisher.tables[name]}
    assert stale == {"p0", "p1"}
    assert set(iter(lambda: fetch_a_slice([catalog]), None)) == {LEISURELY.rest}
    assert tables(catalog) == publisher.tables


@pytest.mark.parametrize(("lateness", "share"), [(0, 1), (0.75, 0.25), (1.1, 0)])
def test_rests_shrink_as_a_catalog_falls_behind(publisher, catalog, monkeypatch, lateness, share):
    publisher.commit(2)
    follow(catalog, publisher)
    now = catalog.matched_at + lateness * pacing.LATE_SECONDS
    monkeypatch.setattr(pacing, "time", Mock(monotonic=lambda: now, process_time=lambda: 0))
    assert Pacing().fetch_a_slice([catalog]) == pytest.approx(share * BRISK.rest)
    assert catalog.matched_at == catalog.followed_at


def test_rolled_tables_come_slower_in_a_busier_process_but_still_come(
    publisher, catalog, monkeypatch
):
    for placement in range(120):
        publisher.commit(placement, "rolled")
    follow(catalog, publisher)
    cpu_seconds = accumulate([0, 0, 0.5, 0.8, 1, 3, 0])
    clock = Mock(monotonic=count().__next__, process_time=cpu_seconds.__next__)
    monkeypatch.setattr(pacing, "time", clock)
    paced = Pacing()
    rests = [paced.fetch_a_slice([catalog]) / LEISURELY.rest for _ in range(6)]
    assert rests == pytest.approx([1, 2, 5, 10, 10, 1])


def test_the_garbage_collector_has_no_tables_to_walk(catalog):
    assert not any(map(gc.is_tracked, catalog.books[EXCHANGE].values()))
