from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from bidshade.operations.experiments import (
    Listed,
    Start,
    listed,
    start_experiment,
    stop_experiment,
)
from bidshade.operations.report import Question, Report, make_report
from bidshade.state.shared import existing_shared
from bidshade.web.admin.access import AdminRoute, ThisReplica, edit

router = APIRouter(route_class=AdminRoute)


class Experiments(BaseModel):
    experiments: list[Listed]


@router.get("/experiments")
def list_experiments(replica: ThisReplica) -> Experiments:
    """The oldest first."""
    shared = existing_shared(replica.store)
    return Experiments(experiments=[listed(test, shared.now()) for test in shared.experiments])


@router.post("/experiments")
def start(asked: Start, replica: ThisReplica) -> Listed:
    """Start an A/B test. It begins a few seconds ahead, on all replicas together."""
    return edit(replica, lambda shared: listed(start_experiment(shared, asked), shared.now()))


@router.post("/experiments/stop")
def stop(replica: ThisReplica) -> Listed:
    """Stop the A/B test, or cancel it if it has not begun."""
    return edit(replica, lambda shared: listed(stop_experiment(shared), shared.now()))


@router.get("/report")
def report(question: Annotated[Question, Query()], replica: ThisReplica) -> Report:
    """CPM, CPA, ROI, win rate and surplus against the control, and value and bid by hour."""
    exchanges = len(replica.summaries.exchange_ids())
    return make_report(replica.store, existing_shared(replica.store), question, exchanges)
