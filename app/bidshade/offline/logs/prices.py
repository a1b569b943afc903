"""Whether an exchange's logged prices tell of the market, or only follow our own bids.

They must pass the check that the live service makes of its notices. The service then audits them
with other bids, which a log can't make. In its place comes a search for a rule that makes the
price from the bid, such as a fee, which also serves where rows are too few for the check.
"""

from collections.abc import Mapping

import numpy as np

from bidshade.core.arrays import Bools, Floats, Records
from bidshade.core.learner import OUTCOME
from bidshade.ledger.price_trust import PriceCheck
from bidshade.offline.logs.auctions import PriceUse, is_impossible, is_share_of_bid
from bidshade.offline.logs.problems import excerpt

SIDES = ("wins", "losses")
CLOSE = 0.02
FEWEST = 5  # rows from which a fee can be told
FEES = (0.7, 1.4)  # the shares of a bid that a bill is likely to be
SOME = 0.15  # of wins: chance puts far fewer of the market's prices at one share of the bid


def judge_prices(samples: Mapping[str, Records], is_minimum: bool) -> tuple[PriceUse, list[str]]:
    """`samples` has `ROW` records of each exchange. `is_minimum` is what the column claims."""
    use = PriceUse.trusting(len(samples))
    notes = []
    for at, (exchange, rows) in enumerate(samples.items()):
        rows = rows.compress((rows["bid"] > 0) & (rows["bid"] >= rows["floor"]))
        priced = rows.compress(rows["price"] > rows["floor"])
        where = f"On exchange {excerpt(exchange)}" if len(samples) > 1 else "In this log"
        reasons = _reasons(rows, priced, is_minimum)
        use.on_wins[at], use.on_losses[at] = (side not in reasons for side in SIDES)
        tells_nothing = "losses" in reasons and ("wins" in reasons or not priced["won"].any())
        if tells_nothing and len(priced) and not priced["stated"].any():
            use.marks_wins[at] = np.mean(priced["price"] < FEES[1] * priced["bid"]) > 0.99
        if sides := [side for side, its in _sides(rows) if side in reasons and its["price"].any()]:
            notes.append(
                f"{where} {reasons[sides[0]]}: its {' and '.join(sides)} are read as outcomes "
                "only. To use those prices all the same, pass --trust-prices."
            )
        if use.on_wins[at] and (share := _share_paid_by_some(wins := priced[priced["won"]])):
            use.paid_share[at] = share
            notes.append(
                f"{where}, on {is_share_of_bid(wins, share).mean():.0%} of the wins, "
                f"{_paid(_share_in_words(share))}: those wins are read as outcomes only."
            )
    return use, notes


def _sides(rows: Records) -> list[tuple[str, Records]]:
    rows = rows.compress(rows["price"] >= 0)
    return [("wins", rows.compress(rows["won"])), ("losses", rows.compress(~rows["won"]))]


def _reasons(rows: Records, priced: Records, is_minimum: bool) -> dict[str, str]:
    """For each side whose prices are not to be used, why not."""
    if not priced["stated"].any() and (rule := _rule(priced, is_minimum)):
        return dict.fromkeys(SIDES, _paid(rule))
    reasons = {}
    for (side, its), failed in zip(_sides(priced), _failed_check(rows), strict=True):
        if rule := _rule(its, is_minimum or side == "losses"):
            reasons[side] = _paid(rule)
        elif failed:
            reasons[side] = f"the prices fail the service's check, {_symptom(rows, side)}"
    return reasons


def _failed_check(rows: Records) -> tuple[bool, bool]:
    """For the prices on wins, and on losses."""

    def failed(some: Records) -> Bools:
        outcomes, impossible = np.zeros(len(some), OUTCOME), is_impossible(some)
        for name in ("value", "floor", "bid", "won"):
            outcomes[name] = some[name]
        outcomes["price"], outcomes["weight"] = np.where(impossible, np.nan, some["price"]), 1
        return PriceCheck().judge(outcomes, np.zeros(len(some), bool), int(impossible.sum())).failed

    # The check doubts the losses of a bidder that nearly always wins, as a logged bidder may.
    won = rows["won"]
    balanced = ~won | (won.cumsum() <= np.sum(~won & (rows["price"] >= 0)))
    return bool(failed(rows)[0]), bool(failed(rows[balanced])[1])


def _symptom(rows: Records, side: str) -> str:
    its = dict(_sides(rows))[side]
    if (wrong := is_impossible(rows).sum() / np.sum(rows["price"] >= 0)) > 0.1 or not len(its):
        return f"as {wrong:.0%} are above a winning bid or below a losing one"
    if np.mean(its["price"] <= its["floor"]) > 0.9:
        return f"as on {side} they are nearly always the floor or 0"
    low, high = np.quantile(its["price"] / its["bid"], [0.05, 0.95])
    return f"as on {side} they are nearly always {low:.3g} to {high:.3g} of our bid"


def _rule(rows: Records, needs_several: bool) -> str | None:
    """How the price is made from our bid, if it is."""
    bid, price = rows["bid"], rows["price"]
    if len(rows) < (FEWEST if needs_several else 1):
        return None
    if _nearly_all(price, bid):
        return _share_in_words(1)
    if len(rows) < FEWEST or _nearly_all(bid, np.median(bid)):
        return None  # a constant price beside a constant bid may be the market's
    share, gap = float(np.median(price / bid)), float(np.median(price - bid))
    if _nearly_all(price, share * bid) and (FEES[0] < share < FEES[1] or len(rows) >= 6 * FEWEST):
        return _share_in_words(share)
    # Within a share of the gap, or a small gap would fit any price that is near the bid.
    if _nearly_all(price - bid, np.float64(gap)):
        return f"the price is our bid {'plus' if gap > 0 else 'less'} {abs(gap):.3g}"
    return None


def _share_paid_by_some(wins: Records) -> float | None:
    """Where first-price auctions are logged among others, the share of the bid that they paid."""
    shares = wins["price"] / wins["bid"]
    found, counts = np.unique(shares[shares > FEES[0]].round(3), return_counts=True)
    if not len(found):
        return None
    share = float(found[counts.argmax()])
    alike = is_share_of_bid(wins, share)
    # A bidder that has found a hidden floor also meets the price, but only at that one bid.
    kinds, usual = (len(np.unique(some["bid"])) for some in (wins[alike], wins[: alike.sum()]))
    varied = 3 * kinds >= usual and (kinds >= 2 * FEWEST or share == 1)
    return share if varied and alike.sum() >= max(SOME * len(wins), 2 * FEWEST) else None


def _nearly_all(found: Floats, expected: Floats | np.floating) -> bool:
    return bool(np.isclose(found, expected, rtol=CLOSE, atol=0).mean() > 0.9)


def _share_in_words(share: float) -> str:
    return "the price equals our bid" if share == 1 else f"the price is {share:.3g} of our bid"


def _paid(rule: str) -> str:
    return f"{rule}, so it is taken as the price paid and not as the market's"
