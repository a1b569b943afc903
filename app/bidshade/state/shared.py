"""The one document that every process follows: set-up, manual clock, keys, controls, A/B tests."""

import secrets
import time
from collections.abc import Callable
from typing import Literal

from pydantic import BaseModel, Field

from bidshade.core.controls import Control
from bidshade.core.experiments import Experiment
from bidshade.core.options import LearnerName
from bidshade.core.records import ACTION_HORIZON
from bidshade.errors import UserError
from bidshade.settings import Settings, reveal
from bidshade.state.transaction import Transaction
from bidshade.store.base import SHARED, Store, StoreError
from bidshade.store.opening import open_store

SPACE, KEY = "shared", b"document"
RESTORING_SPACE = "restoring"  # holds something only while a restore is unfinished
MANUAL_START = 1_767_225_600.0  # 2026-01-01, midnight UTC
KEY_GRACE = 86_400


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
    experiments: list[Experiment] = []  # oldest first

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


def store_of(settings: Settings) -> Store:
    return open_store(settings.data_dir, reveal(settings.redis_url))


def blank_shared(settings: Settings) -> Shared:
    created = MANUAL_START if settings.clock == "manual" else time.time()
    return Shared(shards=settings.shards, clock=settings.clock, created=created)


def read_shared(transaction: Transaction) -> Shared | None:
    stored = transaction.get_one(SPACE, KEY)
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
    for _ in range(100):
        transaction = Transaction.begin(store, SHARED)
        shared = (read_shared(transaction) or blank) if blank else existing_shared(store)
        change(shared)
        transaction.put(SPACE, [(KEY, shared.model_dump_json().encode())])
        if transaction.commit():
            return shared
    raise StoreError("too many changes at once")


class SharedView:
    """A process's copy of the document, which it creates if the store is new."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._revision: bytes | None = None
        self.current = blank_shared(settings)

    def is_behind(self) -> bool:
        return self._store.revisions([SHARED]) != [self._revision]

    def refresh(self) -> bool:
        """Returns whether it changed. Raises `UserError` if the store doesn't fit the settings."""
        [revision] = self._store.revisions([SHARED])
        if revision == self._revision:
            return False
        shared = read_shared(Transaction(self._store, SHARED))
        if shared is None:
            # New, or emptied under us: what this process knew is the best there is.
            shared = edit_shared(self._store, lambda _: None, self.current)
        for name in ("clock", "shards"):
            stored, wanted = getattr(shared, name), getattr(self._settings, name)
            if stored != wanted:
                raise UserError(f"this store was made with --{name} {stored}, not {wanted}")
        self.current, self._revision = shared, revision
        return True
