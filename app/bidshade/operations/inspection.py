"""Finds placements, and shows what is known of one."""

import heapq
import math
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field

from bidshade.core.controls import Control, Name
from bidshade.core.records import exchange_id
from bidshade.core.schemas import DEFAULT_EXCHANGE, HIGHEST_PRICE, LONGEST_NAME, Impression
from bidshade.core.store_keys import PLACEMENTS_SPACE
from bidshade.core.table import Table, curve
from bidshade.core.text import folded, unspelled
from bidshade.ledger.outcomes import LEAST_PRICE
from bidshade.ledger.placement_counts import split_records
from bidshade.operations.control_edits import controls_on
from bidshade.operations.pauses import PAGE, pause_after_page
from bidshade.operations.preview import preview
from bidshade.serving.shader import Shader
from bidshade.serving.store_view import StoreView
from bidshade.state.placement_lookup import read_counts
from bidshade.state.transaction import Transaction

VALUE_STEPS = 2 ** np.linspace(-3, 3, 25)  # around the value asked for
_LISTED = ["bids", "wins", "losses", "voided", "seen", "exchange"]


class Search(BaseModel, extra="forbid"):
    search: str = Field(
        "", max_length=10 * LONGEST_NAME, description="Part of the name, as it is or is shown."
    )
    exchange: Name | None = None
    limit: int = Field(50, ge=1, le=1000)


class Address(BaseModel, extra="forbid"):
    placement: Name
    exchange: Name = DEFAULT_EXCHANGE


class Inspection(Address, extra="ignore", allow_inf_nan=False):
    value: Annotated[
        float | None,
        Field(gt=0, le=HIGHEST_PRICE, description="The placement's typical value, if left out."),
    ] = None


class Counted(BaseModel):
    placement: str
    exchange: str
    bids: int
    wins: int
    losses: int
    voided: int
    seen: int | None  # when the learners last had news of it


class Found(BaseModel):
    matches: int
    placements: list[Counted]  # those with the most bids


class Point(BaseModel):
    price: float
    win_rate: float
    deviation: float  # of the win rate, in the posterior


class ValuedBid(BaseModel):
    value: float
    bid: float | None
    win_rate: float | None


class Placement(Counted):
    source: str  # of the curve: `learned` or `prior`
    value: float  # that the curve is for
    bid: float | None
    curve: list[Point]
    bids_by_value: list[ValuedBid]  # under the controls, with no floor, test or exploration
    controls: list[Control]  # the widest first


def find_placements(view: StoreView, asked: Search) -> Found:
    wanted, or_else = folded(asked.search), folded(unspelled(asked.search))
    exchange = exchange_id(asked.exchange) if asked.exchange else None
    best: list[tuple[tuple[int, ...], str]] = []  # a heap, with the least busy on top
    matches = 0
    for shard in range(view.settings.shards):
        for page in Transaction(view.store, shard).pages(PLACEMENTS_SPACE, PAGE):
            counts, names = split_records(list(page.values()))
            for row, raw in zip(counts[_LISTED].tolist(), names, strict=True):
                name = raw.decode()
                plain = folded(name) if wanted else ""
                if name and (wanted in plain or or_else in plain) and exchange in (None, row[-1]):
                    matches += 1
                    keep = heapq.heappush if len(best) < asked.limit else heapq.heappushpop
                    keep(best, (row, name))
            pause_after_page()
    exchanges = {key: view.summaries.exchange_name(key) for key in {row[-1] for row, _ in best}}
    placements = [
        Counted.model_validate(
            dict(zip(_LISTED, row, strict=True), placement=name, exchange=exchanges[row[-1]])
        )
        for row, name in sorted(set(best), reverse=True)  # a scan may give a record twice
    ]
    return Found(matches=matches, placements=placements)


def inspect_placement(view: StoreView, shader: Shader, asked: Inspection) -> Placement:
    name, exchange = asked.placement, asked.exchange
    counts = read_counts(view.store, view.settings.shards, exchange, name)
    served = shader.exchange_of(exchange)
    known = served.tables.get(name)
    table, source = (known.table, "learned") if known else (served.prior, "prior")
    value = asked.value
    if value is None:
        typical = math.exp(counts.log_value / counts.bids) if counts.bids else _ample_value(table)
        value = float(f"{min(max(typical, LEAST_PRICE), HIGHEST_PRICE):.3g}")

    def bid_for(value: float) -> ValuedBid:
        answer = preview(served, Impression(name, value))
        return ValuedBid(value=value, bid=answer.bid, win_rate=answer.win_rate)

    learned = curve(table, value)
    points = zip(learned.prices, learned.win_rates, learned.deviations, strict=True)
    return Placement(
        placement=name,
        exchange=exchange,
        bids=counts.bids,
        wins=counts.wins,
        losses=counts.losses,
        voided=counts.voided,
        seen=counts.seen or None,
        source=source,
        value=value,
        bid=bid_for(value).bid,
        curve=[Point(price=p, win_rate=w, deviation=d) for p, w, d in points],
        bids_by_value=[bid_for(v) for v in (value * VALUE_STEPS).tolist() if v <= HIGHEST_PRICE],
        controls=controls_on(view.shared.current, exchange, name),
    )


def _ample_value(table: Table) -> float:
    """For a placement with no bids: a value about twice the price that wins half of the time."""
    value = 1.0
    for _ in range(30):
        learned = curve(table, value)
        median = np.interp(learned.win_rates.max() / 2, learned.win_rates, learned.prices)
        value = min(max(2 * float(median), LEAST_PRICE), HIGHEST_PRICE)
    return value
