"""What a learner may be told about logged auctions without being misled.

A log can't always say how another bid would have fared. Dropping those auctions would bias a
learner, because whether the log can say depends on the outcome. So the bid that is taught is chosen
without looking at the outcome, from those that the log decides either way:

    prices on wins and on losses    the learner's own bid
    prices on wins only             the lower of its own and the logged bid
    prices on losses only           the higher of the two
    neither                         the logged bid
"""

import numpy as np

from bidshade.core.arrays import Floats, Records
from bidshade.core.learner import OUTCOME
from bidshade.offline.logs import exact_price
from bidshade.offline.logs.auctions import Census


def outcomes_of(auctions: Records, bids: Floats, census: Census, prices: bool = True) -> Records:
    """`OUTCOME` records for having bid `bids`. Without `prices` they say only won or lost."""
    on_wins, on_losses = census.priced_wins == census.wins, census.priced_losses == census.losses
    logged, price = auctions["bid"], exact_price(auctions)
    taught = np.clip(bids, 0 if on_wins else logged, np.inf if on_losses else logged)
    # Where the log made no bid it knows the price or nothing, and no outcome chose which.
    taught = np.where(np.isnan(logged), np.where(np.isnan(price), np.nan, bids), taught)
    # A logged tie can be a loss, and the log's word stands.
    won = np.where(taught == logged, auctions["won"], taught >= auctions["high"])
    if on_wins != on_losses:  # the other side's prices would be those near the logged bid only
        price = np.where(won == on_wins, price, np.nan)

    outcomes = np.zeros(len(auctions), OUTCOME)
    for name in ("placement", "time", "value", "floor"):
        outcomes[name] = auctions[name]
    outcomes["bid"], outcomes["won"], outcomes["weight"] = taught, won, 1
    outcomes["price"] = price if prices else np.nan
    return outcomes[(taught >= auctions["floor"]) & (auctions["value"] > 0)]
