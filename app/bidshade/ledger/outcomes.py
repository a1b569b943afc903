"""What the learners must be told when bids' marks change."""

import numpy as np

from bidshade.core.arrays import Bools, Floats, Ints, Records, joined
from bidshade.core.learner import OUTCOME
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
    reported = np.isfinite(marks.price) & (marks.won() | marks.stated_loss())
    impossible: Bools = reported & np.isnan(possible_price(marks, marks.bid(tickets)))
    return impossible


def outcomes_of(tickets: Records, placement: Ints, marks: Marks, now: float) -> Records:
    bid = marks.bid(tickets)
    outcomes = np.zeros(len(tickets), OUTCOME)
    outcomes["placement"], outcomes["time"] = placement, np.minimum(tickets["time"], float(now))
    outcomes["value"] = np.maximum(tickets["value"], LEAST_PRICE)
    outcomes["bid"] = np.maximum(bid, LEAST_PRICE)
    outcomes["floor"], outcomes["price"] = np.minimum(marks.floor, bid), possible_price(marks, bid)
    outcomes["shift"] = marks.shift
    outcomes["weight"], outcomes["won"], outcomes["silent"] = 1, marks.won(), ~marks.stated()
    return outcomes


def changed_outcomes(
    tickets: Records, placement: Ints, before: Marks, after: Marks, now: float
) -> tuple[Records, Ints]:
    """New outcomes with weight 1, and with weight -1 the earlier ones that they replace.

    Each one's index in `tickets` comes with it.
    """
    was, is_now = (marks.has(TAUGHT) & ~marks.withdrawn() for marks in (before, after))
    same = was & is_now & (before.won() == after.won())
    same &= (before.price == after.price) & (before.sent_bid == after.sent_bid)
    rows = [np.flatnonzero(chosen & ~same) for chosen in (was, is_now)]
    old, new = (
        outcomes_of(tickets.take(at), placement[at], marks.take(at), now)
        for at, marks in zip(rows, (before, after), strict=True)
    )
    old["weight"] = -1
    outcomes = joined([old, new])
    order = np.lexsort((outcomes["time"], outcomes["placement"]))
    return outcomes.take(order), np.concatenate(rows)[order]
