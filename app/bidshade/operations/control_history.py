"""Looks through the history of control changes."""

from pydantic import Field

from bidshade.core.labels import carries
from bidshade.operations.control_edits import ScopeQuery
from bidshade.operations.pauses import pause_after_page
from bidshade.state.control_history import ControlChange, read_changes
from bidshade.state.transaction import Transaction
from bidshade.store.base import SHARED, Store


class HistoryQuery(ScopeQuery):
    """Changes at this scope or within it."""

    limit: int = Field(100, ge=1, le=1000)
    before: int | None = Field(None, ge=1, description="A change's number, to page back from.")


def find_history(store: Store, asked: HistoryQuery) -> list[ControlChange]:
    scope, found = asked.scope(), []
    for page in read_changes(Transaction(store, SHARED), asked.before):
        found += [
            change
            for change in page
            if scope.exchange in (None, change.exchange)
            and scope.placement in (None, change.placement)
            and carries(change.labels or {}, scope.labels or {})
        ]
        if len(found) >= asked.limit:
            break
        pause_after_page()
    return found[: asked.limit]
