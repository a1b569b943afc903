"""The one document that every process follows: set-up, manual clock, keys, controls, A/B tests."""

import logging
import secrets
import time
from collections.abc import Callable
from typing import Literal

from pydantic import BaseModel, Field

from bidshade.core.controls import Control
from bidshade.core.experiments import Experiment
from bidshade.core.options import LearnerName
from bidshade.core.records import ACTION_HORIZON
from bidshade.core.store_keys import RESTORING_SPACE, SHARED_KEY, SHARED_SPACE
from bidshade.errors import UserError
from bidshade.settings import Settings, reveal
from bidshade.state.agreement import Agreement, Role
from bidshade.state.control_history import record_changes
from bidshade.state.control_times import NEVER, ControlTimes, merge_controls
from bidshade.state.transaction import Transaction
from bidshade.store.base import SHARED, Store
from bidshade.store.opening import open_store

log = logging.getLogger(__name__)
MANUAL_START = 1_767_225_600.0  # 2026-01-01, midnight UTC
KEY_GRACE = 86_400
LOST = (
    "THE STORE HAS LOST DATA: it was emptied, or put back to an earlier state. The last known"
    " controls are in force again, but lost counts and learning come back only from an export"
)


class TicketKey(BaseModel):
    secret: str = Field(default_factory=lambda: secrets.token_urlsafe(32), repr=False)
    retired_at: float | None = None  # since when it has only opened tickets


class Shared(BaseModel):
    shards: int
    clock: Literal["system", "manual"]
    created: float
    manual_time: float = MANUAL_START
    turn: int = 0  # under the manual clock, each process reports the last that it has finished
    ticket_keys: list[TicketKey] = []  # the first seals
    controls: list[Control] = []
    control_times: ControlTimes = ControlTimes()
    experiments: list[Experiment] = []  # oldest first
    origin: str = ""  # new each time that the document is made in an empty store
    lost_at: float | None = None  # when the store was found to have lost data

    def now(self) -> float:
        return self.manual_time if self.clock == "manual" else time.time()

    def learners(self, served: LearnerName) -> list[LearnerName]:
        """The served learner, and any other that an unfinished experiment needs."""
        return sorted({served}.union(*(test.learners for test in self.unfinished())))

    def unfinished(self) -> list[Experiment]:
        return [test for test in self.experiments if test.end is None or test.end > self.now()]

    def rotate_key(self) -> None:
        """Seal with a new key. Old ones are kept for as long as their tickets can be used."""
        now = self.now()
        for key in self.ticket_keys:
            key.retired_at = key.retired_at or now
        self.ticket_keys = [TicketKey()] + [
            key
            for key in self.ticket_keys
            if now < (key.retired_at or now) + ACTION_HORIZON + KEY_GRACE
        ]

    def recover(self, known: "Shared") -> None:
        """Put back what a process knew before the store lost it. Changes made since then stay."""
        if self.lost_at is None or self.origin == known.origin:
            self.lost_at = time.time()
        if known.control_times.is_ahead_of(self.control_times):
            self.controls = merge_controls(
                self.controls, self.control_times, known.controls, known.control_times
            )
            self.control_times.absorb(known.control_times)
        if self.origin == known.origin:
            return
        self.experiments = self.experiments or known.experiments
        self.manual_time = max(self.manual_time, known.manual_time)
        self.turn = max(self.turn, known.turn)
        held = {key.secret for key in self.ticket_keys}
        self.ticket_keys += [key for key in known.ticket_keys if key.secret not in held]


def store_of(settings: Settings) -> Store:
    return open_store(settings.data_dir, reveal(settings.redis_url))


def blank_shared(settings: Settings) -> Shared:
    created = MANUAL_START if settings.clock == "manual" else time.time()
    return Shared(
        shards=settings.shards,
        clock=settings.clock,
        created=created,
        control_times=ControlTimes(others=NEVER),
        origin=secrets.token_hex(8),
    )


def read_shared(transaction: Transaction) -> Shared | None:
    stored = transaction.get_one(SHARED_SPACE, SHARED_KEY)
    if transaction.damaged:
        raise UserError("the store's shared document is damaged; restore it from an export")
    if not stored and RESTORING_SPACE in transaction.store.spaces(SHARED):
        raise UserError("a restore into this store has not finished; let it, or run it again")
    return Shared.model_validate_json(stored) if stored else None


def existing_shared(store: Store) -> Shared:
    shared = read_shared(Transaction(store, SHARED))
    if shared is None:
        raise UserError("this store is empty; check --data-dir or --redis-url, or serve first")
    return shared


def edit_shared(
    store: Store, change: Callable[[Shared], object], blank: Shared | None = None
) -> Shared:
    """Apply `change` to the latest document, or to `blank` if there is none yet."""
    for transaction in Transaction.attempts(store, SHARED):
        fresh = blank and blank.model_copy(deep=True)  # an attempt that fails has changed its own
        shared = (read_shared(transaction) or fresh) if fresh else existing_shared(store)
        controls = shared.controls[:]
        change(shared)
        record_changes(transaction, controls, shared.controls, shared.now())
        transaction.put(SHARED_SPACE, [(SHARED_KEY, shared.model_dump_json().encode())])
        if transaction.commit():
            break
    return shared


class SharedView:
    """A process's copy of the document. It creates a new store's, and mends one that was lost."""

    def __init__(
        self, store: Store, settings: Settings, role: Role = "learner", saved: Shared | None = None
    ) -> None:
        self._store, self._settings = store, settings
        self._revision: bytes | None = None
        self.agreement = Agreement(store, settings, role)
        self.current = saved or blank_shared(settings)
        self.known = saved is not None  # whether `current` came from the store, now or earlier

    def is_behind(self) -> bool:
        return self._store.revisions([SHARED]) != [self._revision]

    def refresh(self) -> bool:
        """Returns whether it changed. Raises `UserError` if the store doesn't fit the settings."""
        [revision] = self._store.revisions([SHARED])
        changed = revision != self._revision
        if changed:
            shared = read_shared(Transaction(self._store, SHARED))
            if shared is None or self._knows_more_than(shared):
                shared = edit_shared(self._store, self._mend, blank_shared(self._settings))
            self._check_fit(shared)
            if shared.lost_at not in (None, self.current.lost_at) and self.known:
                log.error(LOST)
            self.current, self._revision, self.known = shared, revision, True
        self.agreement.check()
        return changed

    def _check_fit(self, shared: Shared) -> None:
        for name in ("clock", "shards"):
            stored, wanted = getattr(shared, name), getattr(self._settings, name)
            if stored != wanted:
                raise UserError(f"this store was made with --{name} {stored}, not {wanted}")

    def _knows_more_than(self, stored: Shared) -> bool:
        if not self.known or "origin" not in stored.model_fields_set:  # format 1 has no times
            return False
        ours = self.current
        return stored.origin != ours.origin or ours.control_times.is_ahead_of(stored.control_times)

    def _mend(self, stored: Shared) -> None:
        self._check_fit(stored)
        if self._knows_more_than(stored):
            stored.recover(self.current)
