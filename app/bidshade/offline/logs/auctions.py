"""What a log's row tells of its auction's price."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from bidshade.core.arrays import Bools, Floats, Records
from bidshade.offline.logs.options import Fault

# The price is the minimum bid to win. It is `low` where `low == high`, else in (low, high].
AUCTION = np.dtype(
    [
        ("placement", "<i4"),  # index into Log.placements
        ("source", "<i4"),  # index into Log.paths
        ("time", "<f8"),  # Unix seconds
        ("value", "<f8"),
        ("floor", "<f8"),
        ("low", "<f8"),
        ("high", "<f8"),  # infinite after a loss with no price
        ("bid", "<f8"),  # the log's own: the value if it has no such column, NaN if it made none
        ("won", "?"),  # by the log's own bid
    ],
    align=True,
)


def exact_price(auctions: Records) -> Floats:
    """NaN where the log gives only bounds."""
    return np.where(auctions["low"] == auctions["high"], auctions["low"], np.nan)


def judge(auctions: Records, bids: Floats) -> tuple[Bools, Bools]:
    """Which bids surely win, and which the log can't decide. NaN is no bid; a tie wins."""
    wins = bids >= auctions["high"]
    return wins, ~wins & (bids > auctions["low"])


@dataclass
class Census:
    """Counts over a whole log, which tell what kind of log it is."""

    wins: int = 0
    losses: int = 0
    priced_wins: int = 0
    priced_losses: int = 0
    shaded: int = 0  # bids other than the value
    impossible_prices: int = 0  # above a winning bid or below a losing one
    prices_over_floor: int = 0  # of wins, from a `price` column beside a `bid` column
    prices_at_bid: int = 0  # of those

    @property
    def price_is_paid(self) -> bool:
        """Whether `price` is just what a first-price winner paid, which is no news."""
        return self.prices_at_bid > 0.9 * self.prices_over_floor


def interpret(frame: pl.DataFrame, census: Census) -> Records:
    """`AUCTION` records, less placement and source, for parsed cells. Adds them to the census."""

    def column(role: str) -> Floats:
        if role not in frame:
            return np.full(frame.height, np.nan)
        return frame[role].cast(pl.Float64).to_numpy()

    value, floor, stated = column("value"), np.nan_to_num(column("floor")), column("won")
    bid = column("bid") if "bid" in frame else value
    bid = np.where(bid > 0, bid, np.nan)
    if (unbid := (stated == 1) & np.isnan(bid) & ("bid" in frame)).any():
        raise Fault("is a win with no bid", frame["line"][int(unbid.argmax())])

    if "min_to_win" in frame:
        price = column("min_to_win")
        if "price" in frame:  # then it is the price paid, which shows a win
            stated = np.where(np.isnan(stated) & np.isnan(price), column("price") > 0, stated)
        price = np.where((price == 0) & (stated == 0), np.nan, price)
    else:
        # Section 4.1 writes a loss as a price of 0. Only on a stated win does 0 mean no rival.
        price = column("price")
        price = np.where((price == 0) & (stated != 1), np.nan, price)
    # With no outcome stated, the price decides, and no price is a loss: no win was heard of.
    won = np.where(np.isnan(stated), bid >= np.maximum(price, floor), stated == 1) & (bid > 0)
    lost = ~won & (bid > 0)
    if "min_to_win" in frame and "won" not in frame and "price" not in frame:
        lost &= ~np.isnan(price)  # such a log has no way to show an unpriced win
        bid = np.where(won | lost, bid, np.nan)

    if "bid" in frame and "min_to_win" not in frame:
        telling = won & (price > floor)
        census.prices_over_floor += int(telling.sum())
        census.prices_at_bid += int((telling & np.isclose(price, bid, rtol=0.02, atol=0)).sum())
    slack = 1 + 1e-6  # for prices that passed through float32
    impossible = (won & (price > bid * slack)) | (lost & (bid >= floor) & (price * slack < bid))
    price = np.where(impossible, np.nan, np.where(won, np.minimum(price, bid), price))
    priced = ~np.isnan(price)

    auctions = np.zeros(frame.height, AUCTION)
    auctions["time"] = np.nan_to_num(column("time"))
    auctions["value"], auctions["floor"], auctions["bid"], auctions["won"] = value, floor, bid, won
    auctions["low"] = np.where(priced, price, np.where(lost, bid, 0))
    auctions["high"] = np.where(priced, price, np.where(won, bid, np.inf))

    census.wins += int(won.sum())
    census.losses += int(lost.sum())
    census.priced_wins += int((won & priced).sum())
    census.priced_losses += int((lost & priced).sum())
    census.shaded += int(((won | lost) & (bid != value)).sum())
    census.impossible_prices += int(impossible.sum())
    return auctions
