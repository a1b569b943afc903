"""From an impression to a bid and its ticket. It touches only memory, from any thread."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

from bidshade.core.controls import Rule
from bidshade.core.experiments import Splitter
from bidshade.core.legal import bid_near, check_own_bid, highest_bid, unshaded_bid
from bidshade.core.prior import STARTING_TABLE
from bidshade.core.records import BID_STRUCT, BUCKETS, SHADOW_GROUP, TICKET_STRUCT
from bidshade.core.schemas import (
    DEFAULT_EXCHANGE,
    LONGEST_NAME,
    Answer,
    BadInput,
    Impression,
    ShadowAnswer,
)
from bidshade.core.table import Table, best_bid, win_rate_of
from bidshade.core.tickets import Sealer
from bidshade.serving.desk import Desk

SOURCES = ("learned", "prior", "fixed", "unshaded", "shadow", "no-bid")
_pack, _TICKET_PART = BID_STRUCT.pack, slice(TICKET_STRUCT.size)


class Terms(NamedTuple):
    """How controls, an experiment and the request bear on one bid."""

    table: Table
    source: str
    lowest: float  # the floor, or the cap on shading if that is higher
    worth: float
    ratio: float | None  # of the value, to bid in place of Algorithm 2
    cell: int


class Shader:
    def __init__(self, sealer: Sealer, rng: Random, open_desk: Callable[[str], Desk]) -> None:
        self.sealer = sealer
        self.desks: dict[str | int | None, Desk] = {}
        self.splitters: list[Splitter] = []
        self.answered = dict.fromkeys(SOURCES, 0)
        self._open_desk = open_desk
        self._random = rng.random

    def shade(self, ask: Impression, now: int) -> Answer:
        value, floor, tick, name = ask.value, ask.floor or 0.0, ask.tick, ask.placement
        if type(name) is not str:
            name = digits(name, "placement")
        if ask.at and ask.at != 1:
            return self._unticketed(value, floor, tick, ask.at)
        desk = self.desks.get(ask.exchange) or self.desk_of(ask.exchange)
        if known := desk.book.get(name):
            placement, table, source = known.placement, known.table, "learned"
        else:
            placement, table, source = desk.meet(name), desk.prior, "prior"
        lowest, worth, ratio, cell = floor, value, None, 0
        if desk.ruled or ask.max_shade is not None:
            terms = self.terms(ask, desk, name, now, table, source)
            table, source, lowest, worth, ratio, cell = terms

        random = self._random  # quicker than calling it as if it were a method
        choice = None if ratio else best_bid(table, value, lowest, tick, worth, random(), floor)
        if choice is None:
            choice, source = self.fall_back(ask, table, source, lowest, worth, ratio)
        advised, own_bid = 0.0, ask.own_bid
        if own_bid:
            advised = choice[0] if choice else 0.0
            choice, source, cell = _shadow(own_bid, value, floor, table)
        self.answered[source] += 1
        if choice is None:
            return Answer(None, None, None, source)

        bid, win_rate = choice
        lanes = desk.lanes
        next_serial, keep = lanes[placement % len(lanes)]
        subject = placement << 8 | cell
        record = _pack(next_serial(), subject, desk.id, now, bid, value, floor, win_rate, advised)
        keep(record)
        ticket = self.sealer.seal(record[_TICKET_PART])
        if own_bid:
            return ShadowAnswer(bid, win_rate, ticket, source, advised or None)
        return Answer(bid, win_rate, ticket, source)

    def desk_of(self, exchange: str | int | None) -> Desk:
        name = DEFAULT_EXCHANGE if exchange is None else digits(exchange, "exchange")
        desk = self.desks.get(name) or self._open_desk(name)
        if exchange is None and name in self.desks:
            self.desks[None] = desk
        return desk

    def terms(
        self, ask: Impression, desk: Desk, name: str, now: int, table: Table, source: str
    ) -> Terms:
        rule: Rule = desk.rules.get(name, desk.rule)
        ratio, cell = rule.fixed_ratio, 0
        if ratio:
            source = "fixed"  # the kill switch outranks an experiment
        elif not ask.own_bid:
            for splitter in self.splitters:
                if splitter.experiment.covers(now, desk.name) and (
                    place := splitter.assign(ask.key)
                ):
                    cell, group = place
                    if group.policy in ("unshaded", "fixed"):
                        ratio, source = group.ratio or 1.0, group.policy
                    elif shelf := desk.by_learner.get(group.policy):
                        known = shelf[0].get(name)
                        table, source = (known.table, "learned") if known else (shelf[1], "prior")
        max_shade = rule.max_shade if ask.max_shade is None else min(rule.max_shade, ask.max_shade)
        lowest = max(ask.floor or 0.0, ask.value * (1 - max_shade))
        return Terms(table, source, lowest, ask.value * (1 + rule.win_bonus), ratio, cell)

    def fall_back(
        self,
        ask: Impression,
        table: Table,
        source: str,
        lowest: float,
        worth: float,
        ratio: float | None,
    ) -> tuple[tuple[float, float] | None, str]:
        """A fixed ratio's bid, or the prior's where the table has none, or any that is legal."""
        value, floor, tick = ask.value, ask.floor or 0.0, ask.tick
        highest = highest_bid(value, floor, tick)
        if highest is None:
            return None, "no-bid"
        if ratio:
            bid = bid_near(max(value * ratio, lowest), highest, tick)
        else:
            choice = best_bid(STARTING_TABLE, value, lowest, tick, worth, self._random())
            bid, source = choice[0] if choice else highest, "prior"
        return (bid, win_rate_of(table, value, floor, bid)), source

    def _unticketed(self, value: float, floor: float, tick: float | None, at: int) -> Answer:
        """Second-price and fixed-price auctions, which there is no shading or learning in."""
        bid = unshaded_bid(value, floor, tick, at)
        source = "unshaded" if bid else "no-bid"
        self.answered[source] += 1
        return Answer(bid, None, None, source)


def digits(name: str | int, field: str) -> str:
    text = str(name)
    if len(text) > LONGEST_NAME:
        raise BadInput(f"Expected at most {LONGEST_NAME} digits - at `$.{field}`")
    return text


def _shadow(
    bid: float, value: float, floor: float, table: Table
) -> tuple[tuple[float, float], str, int]:
    check_own_bid(bid, value, floor)
    return (bid, win_rate_of(table, value, floor, bid)), "shadow", SHADOW_GROUP * BUCKETS
