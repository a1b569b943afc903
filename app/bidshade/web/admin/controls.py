from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Body, HTTPException, Query
from pydantic import BaseModel, BeforeValidator, Field

from bidshade.core.controls import Control
from bidshade.core.schemas import MOST_ITEMS, TOO_MANY
from bidshade.operations.control_edits import (
    Change,
    ScopeQuery,
    change_controls,
    clearing,
    rotate_key,
    sets_anything,
)
from bidshade.operations.control_history import HistoryQuery, find_history
from bidshade.operations.unmatched import Matcher, Unmatched
from bidshade.state.control_history import ControlChange
from bidshade.state.shared import Shared, existing_shared
from bidshade.store.base import StoreError
from bidshade.web.admin.access import AdminRoute, ThisEditor, ThisView

router = APIRouter(route_class=AdminRoute)


def _as_list(given: object) -> list[object]:
    if isinstance(given, list) and len(given) > MOST_ITEMS:
        raise HTTPException(413, TOO_MANY)
    return given if isinstance(given, list) else [given]


Changes = Annotated[
    list[Change],
    Field(fail_fast=True),
    BeforeValidator(_as_list, json_schema_input_type=Change | list[Change]),
]


class Controls(BaseModel):
    controls: list[Control]
    unmatched: list[Unmatched] = Field(
        [], description="Those that act on no bids, if any.", exclude_if=lambda found: not found
    )


class History(BaseModel):
    changes: list[ControlChange]


class Rotation(BaseModel, extra="forbid", strict=True):
    revoke_old: bool = Field(False, description="After a leak: refuse all earlier tickets.")


class Rotated(BaseModel):
    old_keys: int  # that still open tickets


@router.get("/controls")
def list_controls(view: ThisView) -> Controls:
    controls = existing_shared(view.store).controls
    return Controls(controls=controls, unmatched=Matcher(view).describe(controls))


@router.get("/controls/history")
def control_history(asked: Annotated[HistoryQuery, Query()], view: ThisView) -> History:
    """Each change of a field, with its old and new value. The newest first."""
    return History(changes=find_history(view.store, asked))


@router.post("/controls")
def set_controls(
    changes: Annotated[Changes, Body()], view: ThisView, editor: ThisEditor
) -> Controls:
    """Make one change or an array of them, all or none. Returns what their scopes now have."""
    answer = Controls(controls=editor.edit(lambda shared: change_controls(shared, changes)))
    with suppress(StoreError):  # the change is made, and must not seem to have failed
        answer.unmatched = Matcher(view).describe([*filter(sets_anything, answer.controls)])
    return answer


@router.delete("/controls")
def clear_controls(
    scope: Annotated[ScopeQuery, Query()], view: ThisView, editor: ThisEditor
) -> Controls:
    """Clear what is set at exactly this scope. Narrower and wider ones stay."""
    return set_controls([clearing(scope.scope())], view, editor)


@router.post("/rotate-key")
def rotate_ticket_key(view: ThisView, editor: ThisEditor, asked: Rotation | None = None) -> Rotated:
    """Seal tickets with a new key. Old keys open theirs for as long as actions can come."""
    if view.settings.own_ticket_keys:
        raise HTTPException(
            409, "the keys come from BIDSHADE_TICKET_KEYS: put a new one first there, and restart"
        )

    def rotate(shared: Shared) -> Rotated:
        rotate_key(shared, bool(asked and asked.revoke_old))
        return Rotated(old_keys=len(shared.ticket_keys) - 1)

    return editor.edit(rotate)
