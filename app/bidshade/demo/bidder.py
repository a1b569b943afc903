"""A bidder that takes simulated auctions to the service, and reports what became of them."""

import heapq
from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np

from bidshade.core.arrays import Floats
from bidshade.core.schemas import MOST_ITEMS
from bidshade.offline.markets import Auctions

Json = dict[str, Any]
Post = Callable[[str, list[Json]], Any]
EXCHANGE = "demo"
NAMES = ("news/top", "games/reward", "recipes/inline", "sports/preroll", "weather/banner")
ACTION_RATE = 0.05  # of wins; far above life's, so that a short run has enough


def placement_name(number: int) -> str:
    return NAMES[number] if number < len(NAMES) else f"site-{number}/banner"


class Bidder:
    def __init__(self, post: Post, seed: int) -> None:
        self._post = post
        self._rng = np.random.default_rng(seed)
        self._notices: list[tuple[float, int, Json]] = []  # a heap, by when each is due
        self._order = count()

    def play(self, auctions: Auctions, now: float) -> Floats:
        """Bid, and send the notices that are due by the market's time `now`. NaN is no bid."""
        columns = (auctions.placement, auctions.value, auctions.floor)
        impressions = [
            {"placement": placement_name(number), "exchange": EXCHANGE, "value": v, "floor": f}
            for number, v, f in zip(*(column.tolist() for column in columns), strict=True)
        ]
        answers = [answer for reply in self._send("/shade", impressions) for answer in reply]
        bids = np.array([answer["bid"] for answer in answers], np.float64)
        told = auctions.notices(bids)
        times = auctions.time[told.index] + told.delay
        for at, won, price, due in zip(told.index, told.won, told.min_to_win, times, strict=True):
            notice = {"ticket": answers[at]["ticket"], "won": bool(won)}
            if not np.isnan(price):
                notice["min_to_win"] = price
            heapq.heappush(self._notices, (due, next(self._order), notice))
        self.deliver(now)
        # Values are CPM, and a win earns its value on average.
        converted = auctions.won(bids) & (self._rng.random(len(bids)) < ACTION_RATE)
        actions = [
            {"ticket": answers[at]["ticket"], "revenue": auctions.value[at] / 1000 / ACTION_RATE}
            for at in np.flatnonzero(converted)
        ]
        self._send("/actions", actions)
        return bids

    def deliver(self, now: float) -> None:
        due = []
        while self._notices and self._notices[0][0] <= now:
            due.append(heapq.heappop(self._notices)[2])
        self._send("/feedback", due)

    def _send(self, path: str, items: list[Json]) -> list[Any]:
        starts = range(0, len(items), MOST_ITEMS)
        return [self._post(path, items[start : start + MOST_ITEMS]) for start in starts]
