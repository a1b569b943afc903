"""Named, seeded first-price markets whose true win rates are known, so regret is exact.

auctions = MARKETS["steady"].draw(seed=0, count=10_000, seconds=3600)
for step in auctions.steps(60):
    bid = ...  # from step.placement, step.value and step.floor; NaN is no bid
    notices = step.notices(bid)  # what the exchange would tell the bidder
share = auctions.surplus(bids).sum() / auctions.surplus(auctions.best_bids()).sum()
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Literal

import numpy as np
from scipy.special import ndtr

from bidshade.core.arrays import Bools, Floats, Ints

DAY = 86_400
Range = tuple[float, float]  # each placement draws its own number from it


@dataclass(frozen=True)
class Market:
    """How a market is made. An auction's price is the highest of three: its floor, a crowd whose
    log bid is normal around a level that may follow our value, and fixed-price rivals."""

    summary: str
    placements: int = 5
    skew: float = 0.0  # Zipf's exponent for their traffic
    unit: float = 2.0  # a typical price
    headroom: Range = (1.1, 3.5)  # typical value over typical price
    value_spread: Range = (0.4, 1.0)  # standard deviation of log value
    price_spread: Range = (0.3, 0.8)  # and of the crowd's log bid
    tie: Range = (0.0, 0.0)  # elasticity of the crowd's bid to our value; it fades at extremes
    gap: float = 0.0  # in log price, between a cheap crowd and a dear one
    spikes: int = 0  # rivals that each bid one round price, in some auctions
    hidden_floor: bool = False  # a rival that bids one round price in every auction
    floors: Literal["none", "blind", "informed"] = "none"  # informed ones follow the price
    swing: float = 0.0  # amplitude of a daily wave in log price
    shocks: int = 0  # sudden changes of level
    loss_notices: bool = True
    late_wins: float = 0.0  # the share that is reported minutes or hours late
    price_on: tuple[Literal["win", "loss"], ...] = ()
    sent: float = 1.0  # the share of bids that reaches the auction; the rest hear nothing

    def draw(self, seed: int = 0, count: int = 120_000, seconds: float = DAY) -> "Auctions":
        """`count` auctions in time order. Waves and shocks are fitted into `seconds`."""
        rng = np.random.default_rng([seed, *self.summary.encode()])
        traffic = np.arange(1.0, self.placements + 1) ** -self.skew
        placement = rng.choice(self.placements, count, p=traffic / traffic.sum())
        time = np.sort(rng.uniform(0, seconds, count))

        def each(low: float, high: float) -> Floats:
            return rng.uniform(low, high, self.placements)[placement]

        typical = np.log(self.unit) + rng.normal(0, 0.7, self.placements)
        quality = rng.normal(0, each(*self.value_spread))
        value = np.exp(typical[placement] + each(*np.log(self.headroom)) + quality)
        level = typical[placement] + each(*self.tie) * 4 * np.tanh(quality / 4)
        level += self.swing * np.sin(2 * np.pi * (time / seconds + each(0, 1)))
        for shock in range(self.shocks):
            begun = (time / seconds) * (self.shocks + 1) > shock + each(0.5, 1.5)
            level += begun * each(0.4, 0.9) * (-1) ** shock
        floor = np.zeros(count)
        if self.floors != "none":
            premium = rng.choice([-1.5, -0.7, 0.0, 0.5], count)
            floor = _round(np.exp(typical[placement] + premium - 0.3))
            level += (self.floors == "informed") * 0.7 * premium

        rivals = self.spikes + self.hidden_floor
        fixed = _round(np.exp(typical[:, None] + rng.uniform(-0.6, 0.7, (len(typical), rivals))))
        presence = rng.uniform(0.1, 0.35, fixed.shape)
        presence[:, self.spikes :] = 1.0
        fixed, presence = fixed[placement], presence[placement]
        spread, cheap = each(*self.price_spread), each(0.25, 0.55)
        crowd = rng.normal(level, spread) + self.gap * (0.5 - (rng.random(count) < cheap))
        bidding = rng.random(fixed.shape) < presence
        price = np.column_stack([np.exp(crowd), floor, fixed * bidding]).max(axis=1)
        late = rng.random(count) < self.late_wins
        delay = np.where(late, np.minimum(rng.exponential(900, count), 7200), 0.0)
        sent = rng.random(count) < self.sent
        truth = (price, sent, delay, level, spread, cheap, fixed, presence)
        return Auctions(self, time, placement, value, floor, *truth)


def _round(prices: Floats) -> Floats:
    """To two significant digits, as people set them."""
    return np.char.mod("%.1e", prices).astype(np.float64)


@dataclass(frozen=True)
class Notices:
    """What the exchange reports of some auctions. `index` says which."""

    index: Ints
    won: Bools
    min_to_win: Floats  # NaN where it is not reported
    delay: Floats  # seconds from the auction to its notice


@dataclass(frozen=True)
class Auctions:
    """Arrays with one entry an auction. A bidder may see only the first four."""

    market: Market
    time: Floats  # seconds from the start
    placement: Ints
    value: Floats
    floor: Floats
    price: Floats  # the least bid that wins
    sent: Bools
    delay: Floats  # of a win's notice
    level: Floats
    spread: Floats
    cheap: Floats  # the chance of meeting the cheap crowd
    fixed: Floats  # [auction, rival]
    presence: Floats  # [auction, rival]

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, at: slice | Ints | Bools) -> "Auctions":
        return replace(self, **{f.name: getattr(self, f.name)[at] for f in fields(self)[1:]})

    def steps(self, seconds: float) -> Iterator["Auctions"]:
        """The auctions of each successive `seconds`; some steps may be empty."""
        count = int(self.time[-1] // seconds) + 1
        edges = np.searchsorted(self.time, np.arange(count + 1) * seconds)
        return (self[edges[step] : edges[step + 1]] for step in range(count))

    def won(self, bid: Floats) -> Bools:
        return self.sent & (bid >= self.price)

    def notices(self, bid: Floats) -> Notices:
        won = self.won(bid)
        index = np.flatnonzero(won | (self.sent & ~np.isnan(bid) & self.market.loss_notices))
        priced = np.where(won, "win" in self.market.price_on, "loss" in self.market.price_on)
        min_to_win = np.where(priced, self.price, np.nan)
        return Notices(index, won[index], min_to_win[index], (self.delay * won)[index])

    def win_rate(self, bid: Floats) -> Floats:
        """The true chance that each bid wins; 0 for NaN."""
        above, half = np.log(bid) - self.level, self.market.gap / 2
        rate = ndtr((above - half) / self.spread)
        if half:
            rate += self.cheap * (ndtr((above + half) / self.spread) - rate)
        rate *= np.prod(1 - self.presence * (bid[:, None] < self.fixed), axis=1)
        return np.where(bid >= self.floor, rate * self.market.sent, 0.0)

    def surplus(self, bid: Floats) -> Floats:
        """Each bid's expected surplus."""
        return np.nan_to_num((self.value - bid) * self.win_rate(bid))

    def best_bids(self) -> Floats:
        """The bids of an oracle who knows the distribution of each price; NaN is no bid."""
        best, most = np.full(len(self), np.nan), np.zeros(len(self))

        def consider(bid: Floats) -> None:
            bid = np.maximum(bid, self.floor)
            surplus = self.surplus(bid)
            better = surplus > most
            best[better], most[better] = bid[better], surplus[better]

        reach = 5 * self.spread + self.market.gap / 2
        top = np.minimum(self.level + reach, np.log(self.value))
        step = 2 * reach / 40
        for steps in range(1, 41):
            consider(np.exp(top - steps * step))
        for price in self.fixed.T:
            consider(price)
        for _ in range(6):
            step = step / 2
            consider(best * np.exp(step))
            consider(best / np.exp(step))
        return best


_SOME_TIE, _STRONG_TIE = (0.0, 0.5), (0.5, 0.95)
MARKETS = {
    "steady": Market("log-normal prices that ignore our value"),
    "tracking": Market("rivals value what we value", tie=_STRONG_TIE, price_spread=(0.2, 0.5)),
    "two-crowds": Market(
        "a cheap crowd and a dear one, which follow our value",
        gap=1.2,
        price_spread=(0.12, 0.25),
        tie=(0.0, 0.8),
        headroom=(2, 4),
    ),
    "spikes": Market("prices pile up on round numbers", spikes=4, tie=_SOME_TIE),
    "hidden-floors": Market("a floor that is not announced", hidden_floor=True, tie=_SOME_TIE),
    "floors": Market("announced floors that say nothing of the price", floors="blind"),
    "informed-floors": Market("higher floors go with higher prices", floors="informed"),
    "sharp": Market("prices within a few percent", price_spread=(0.02, 0.08), tie=(0.0, 0.9)),
    "broad": Market("prices over three orders of magnitude", price_spread=(1.5, 2.2)),
    "wide-values": Market(
        "values over five orders of magnitude", value_spread=(2.0, 2.5), tie=(0.0, 0.9), unit=3e-3
    ),
    "outbid": Market("rivals usually pay more than our value", headroom=(0.3, 0.7), unit=5e5),
    "daily": Market("prices swing through the day", swing=0.4, tie=_SOME_TIE),
    "shocks": Market("prices jump three times", shocks=3, tie=_SOME_TIE),
    "long-tail": Market("2,000 placements, most of them thin", 2000, 0.9, tie=(0.1, 0.7)),
    "wins-only": Market(
        "no loss notices, and a quarter of wins are late",
        loss_notices=False,
        late_wins=0.25,
        swing=0.2,
    ),
    "video": Market("no loss notices, and every win is late", loss_notices=False, late_wins=1.0),
    "thinned": Market("only a third of bids are sent", sent=1 / 3, loss_notices=False),
    "priced": Market("spikes, and every notice has a price", spikes=4, price_on=("win", "loss")),
    "price-on-win": Market("spikes, and only wins have a price", spikes=4, price_on=("win",)),
    "price-on-loss": Market(
        "two crowds, and only losses have a price",
        gap=1.0,
        price_spread=(0.15, 0.3),
        price_on=("loss",),
    ),
}
