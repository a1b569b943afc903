"""What the learners must be told when bids' marks change."""

import numpy as np

from bidshade.core.arrays import Bools, Floats, Ints, Records
from bidshade.core.learner import OUTCOME
from bidshade.core.records import LOST, WON
from bidshade.ledger.marks import TAUGHT, Marks

ROUNDING = 1e-6  # a ticket's prices are float32
LEAST_PRICE = 1e-30  # nor do they reach much below this


def possible_price(marks: Marks, bid: Floats) -> Floats:
    """The reported price, or NaN where there is none or it contradicts the outcome."""
    fits = np.where(
        marks.won(), marks.price <= bid * (1 + ROUNDING), marks.price >= bid * (1 - ROUNDING)
    )
    return np.where(fits & np.isfinite(marks.price), marks.price, np.nan)


def impossible_price(marks: Marks, tickets: Records) -> Bools:
    reported = np.isfinite(marks.price) & (marks.won() | marks.lost())
    impossible: Bools = reported & np.isnan(possible_price(marks, marks.bid(tickets)))
    return impossible


def changed_outcomes(
    tickets: Records, placement: Ints, before: Marks, after: Marks, now: float
) -> Records:
    """New outcomes with weight 1, and with weight -1 the earlier ones that they replace."""
    was, is_now = (marks.has(TAUGHT) & (marks.won() | marks.lost()) for marks in (before, after))
    same = was & is_now & (before.won() == after.won())
    same &= (before.price == after.price) & (before.sent_bid == after.sent_bid)
    parts = []
    for marks, chosen, weight in ((before, was, -1), (after, is_now, 1)):
        at = np.flatnonzero(chosen & ~same)
        some, their = Marks(*(column[at] for column in marks)), tickets.take(at)  # type: ignore[arg-type]
        bid = some.bid(their)
        part = np.zeros(len(at), OUTCOME)
        part["placement"], part["time"] = placement[at], np.minimum(their["time"], float(now))
        part["value"] = np.maximum(their["value"], LEAST_PRICE)
        part["bid"] = np.maximum(bid, LEAST_PRICE)
        part["floor"], part["price"] = np.minimum(some.floor, bid), possible_price(some, bid)
        part["weight"], part["won"], part["silent"] = weight, some.won(), ~some.has(WON | LOST)
        parts.append(part)
    outcomes = np.concatenate(parts)
    return outcomes.take(np.lexsort((outcomes["time"], outcomes["placement"])))
