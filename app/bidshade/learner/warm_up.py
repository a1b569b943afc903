"""Compiles a learner, or loads it from numba's cache, before any outcome has to wait for that."""

import gc
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread, Timer

import numpy as np

from bidshade.core.learner import OUTCOME, Learner
from bidshade.state.members import RENEW_SECONDS, STARTING, Membership
from bidshade.store.base import Store, StoreError

log = logging.getLogger(__name__)
YOUNG_OBJECTS = 200_000  # between collections; a step makes several for each bid, and few cycles
LOADING_SECONDS = 4  # a start that takes longer is worth a line in the log


@contextmanager
def starting(store: Store) -> Iterator[None]:
    """Shows that a learner is on its way. The lease is left to run out, so that there is no gap."""
    done = Event()

    def keep_lease() -> None:
        membership = Membership(store, STARTING)
        while not done.is_set():
            with suppress(StoreError):
                membership.keep()
            done.wait(RENEW_SECONDS)

    keeper = Thread(target=keep_lease, daemon=True)
    slow = Timer(LOADING_SECONDS, log.info, ["compiling the learner; notices are kept meanwhile"])
    keeper.start()
    slow.start()
    try:
        yield
    finally:
        done.set()
        slow.cancel()
        keeper.join()


def warm_up(learner: Learner) -> None:
    rng, pool = np.random.default_rng(0), np.zeros(learner.pool_size)
    outcomes = np.zeros(500, OUTCOME)
    outcomes["value"], outcomes["price"] = rng.lognormal((1, 0), 0.5, (len(outcomes), 2)).T
    outcomes["bid"], outcomes["weight"] = outcomes["value"] / 2, 1
    outcomes["won"] = outcomes["bid"] >= outcomes["price"]
    first = learner.update([None], outcomes, pool, 0)
    learner.update(first.states, outcomes, first.pooled, learner.period)
    learner.prior(first.pooled)


def collect_less() -> None:
    """For a process that only learns: the compiler's many objects needn't be searched again."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(YOUNG_OBJECTS)
