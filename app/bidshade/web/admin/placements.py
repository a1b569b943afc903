from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from bidshade.core.table import curve
from bidshade.state.placements import read_counts
from bidshade.web.admin.access import ThisReplica

router = APIRouter()
Name = Annotated[str, Query(min_length=1, max_length=256)]


class Point(BaseModel):
    price: float
    win_rate: float
    deviation: float


class Placement(BaseModel):
    placement: str
    exchange: str
    bids: int
    wins: int
    losses: int
    voided: int
    curve: list[Point]


@router.get("/placement")
def placement(
    replica: ThisReplica, placement: Name, exchange: Name = "default", value: float = 1.0
) -> Placement:
    """A placement's lifetime counts, and its win rates for impressions of one value."""
    counts = read_counts(replica.store, replica.settings.shards, exchange, placement)
    known = (
        replica.catalogs[replica.settings.learner].books.get(counts.exchange_id, {}).get(placement)
    )
    points = []
    if known:
        learned = curve(known[1], value)
        rows = zip(learned.prices, learned.win_rates, learned.deviations, strict=True)
        points = [Point(price=p, win_rate=w, deviation=d) for p, w, d in rows]
    return Placement(
        placement=placement,
        exchange=exchange,
        bids=counts.bids,
        wins=counts.wins,
        losses=counts.losses,
        voided=counts.voided,
        curve=points,
    )
