"""Reads each bid of a pair as the impression that /shade would be asked about."""

from collections.abc import Callable, Iterator
from typing import Literal

from msgspec import Raw, Struct
from msgspec.structs import replace

from bidshade.core.legal import bid_near, highest_bid, unshaded_value
from bidshade.core.openrtb_options import OpenRtbOptions
from bidshade.core.schemas import HIGHEST_PRICE, MOST_ITEMS, BadInput, Impression
from bidshade.core.ticks import round_down
from bidshade.openrtb.description import Describer
from bidshade.openrtb.parsing import UNREADABLE, by_id, decoder, problem_at, read_field
from bidshade.openrtb.schemas import (
    NULL,
    Bid,
    Deal,
    Fault,
    Imp,
    Items,
    Object,
    Request,
    Wishes,
)
from bidshade.openrtb.terms import (
    DEFAULT_CURRENCY,
    FIXED_PRICE,
    StatedFloor,
    floor_of,
    format_of,
    player_of,
)
from bidshade.settings import Settings

OWN_EXT = "bidshade"
_NO_WISHES = Wishes()
_AUCTION_TYPES: dict[int, Literal[1, 2, 3]] = {1: 1, 2: 2, 3: 3}
_imp, _deal, _bid, _wishes = map(decoder, (Imp, Deal, Bid, Wishes | None))
_object, _seats = decoder(Object), decoder(list[Object] | None)
_items, _text = decoder(Items | None), decoder(str | None)


class Profile:
    """One exchange's settings, ready for use."""

    def __init__(self, settings: Settings, name: str | None) -> None:
        own = settings.exchanges.get(name) if name else None
        self.options = options = (own and own.openrtb) or OpenRtbOptions()
        self.at, self.tick, self.google = options.at, options.tick, options.habits == "google"
        self.currency, self.rate = settings.pricing(name).currency, settings.rate
        self.describer = Describer(options)


class Offer(Struct, gc=False):
    """A bid that has been read."""

    fields: Object
    ext: Object | None  # less `bidshade`
    ext_changed: bool
    own: Impression  # in the bid's currency
    rate: float  # from that to the exchange's, in which it is learned
    floor: StatedFloor
    at_field: str
    auction: tuple[str, str] | None  # what only one bid can win; None in a pod
    cases: tuple[str, ...]

    def ask(self) -> Impression:
        own, rate = self.own, self.rate
        if rate == 1:
            return own
        floor, tick = own.floor and own.floor * rate, own.tick and own.tick * rate
        return replace(own, value=own.value * rate, floor=floor, tick=tick)

    def price(self, bid: float | None) -> float | None:
        """The answer to `ask`, in the bid's currency, where rounding must not make it illegal."""
        own = self.own
        if bid is None or self.rate == 1:
            return bid
        floor, tick, wanted = own.floor or 0.0, own.tick or 0.0, bid / self.rate
        if own.at == FIXED_PRICE:
            return floor if floor <= unshaded_value(own) else None
        if not (highest := highest_bid(unshaded_value(own), floor, tick)):
            return None
        if own.at == 2 and wanted > highest * (1 - 1e-12):
            return highest
        wanted = round_down(wanted + tick / 2, tick) if tick else wanted
        return bid_near(max(wanted, floor), highest, tick)


def seats_of(response: Object) -> Iterator[tuple[Object, list[Raw]]]:
    """Each `seatbid` with its bids."""
    seats = read_field(_seats, response.get("seatbid", NULL), "$.response.seatbid")
    count = 0
    for index, seat in enumerate(seats or ()):
        bids = read_field(_items, seat.get("bid", NULL), f"$.response.seatbid[{index}].bid") or []
        count += len(bids) or 1
        if count > MOST_ITEMS:
            raise BadInput(f"a response may hold at most {MOST_ITEMS:,} bids", 413)
        yield seat, bids


class OfferReader:
    """For one pair. Making it raises `BadInput` if that is not a pair."""

    def __init__(
        self, profile: Profile, exchange: str, request: Request, response: Object, body: bytes
    ) -> None:
        if not request.imp:
            raise BadInput("Expected at least one impression - at `$.request.imp`")
        self._profile, self._exchange, self._request = profile, exchange, request
        self._imps = by_id(request.imp, _imp, "$.request.imp")
        self._facts, self._imp_facts = profile.describer.of_request(body)
        self._deals: dict[str, dict[str, tuple[int, Deal] | str]] = {}
        self.currency = DEFAULT_CURRENCY
        if "cur" in response:
            self.currency = _currency(read_field(_text, response["cur"], "$.response.cur"))

    def read(self, raw: Raw) -> Offer:
        """Raises `Fault` if the bid must be taken out."""
        try:
            bid, fields = _bid(raw), _object(raw)
        except UNREADABLE as error:
            raise Fault("bad_bid", problem_at("bid", error)) from None
        ext, wishes = bid.ext or None, _NO_WISHES
        if given := ext and ext.pop(OWN_EXT, None):
            try:
                wishes = _wishes(given) or _NO_WISHES
            except UNREADABLE as error:
                raise Fault("bad_ext", problem_at("bid.ext.bidshade", error)) from None
        profile, impid = self._profile, str(bid.impid)
        found = self._imps.get(impid)
        if type(found) is not tuple:
            raise _missing(found, "imp", "The request has no impression with this `impid`")
        index, imp = found
        deal = self._deal(index, imp, str(bid.dealid)) if bid.dealid else None

        cases: tuple[str, ...] = ("test_request",) if self._request.test else ()
        if deal and deal.at:
            stated_at, at_field = deal.at, "deal.at"
        elif self._request.at:
            stated_at, at_field = self._request.at, "at"
        else:
            stated_at, at_field = profile.at, ""
        at = _AUCTION_TYPES.get(stated_at)
        if at is None:
            at, cases = 1, (*cases, "unknown_auction_type")
        format_ = format_of(imp, bid)
        player = player_of(imp, format_)
        stated = floor_of(imp, deal, player, bid, at)
        if stated.assumed:
            if at == FIXED_PRICE:
                raise Fault("no_duration", f"The price in `{stated.field}` needs the bid's `dur`")
            cases += ("duration_assumed",)
        floor = self._in_bids_currency(stated, profile.rate)
        if floor is None:
            if at == FIXED_PRICE:
                raise Fault("no_rate", "The fixed price is in a currency with no rate in --rates")
            cases += ("floor_without_rate",)
        rate = 1.0
        if self.currency != profile.currency:
            if known := profile.rate(self.currency, profile.currency):
                rate = known
            else:
                cases += ("bid_without_rate",)
            if bid.price * rate > HIGHEST_PRICE:
                raise Fault("bad_bid", "Too high in the exchange's currency - at `bid.price`")

        placement, features = profile.describer.describe(
            self._facts, self._imp_facts[index], bid, format_, wishes.features
        )
        own = Impression(
            placement, bid.price, floor, self._exchange, profile.tick, at, wishes.max_shade,
            None, wishes.key, wishes.multiplier, features, wishes.labels,
        )  # fmt: skip
        in_pod = player and (player.poddur or (player.maxseq or 0) > 1)
        auction = None if in_pod else (impid, str(bid.dealid or ""))
        return Offer(fields, ext, bool(given), own, rate, stated, at_field, auction, cases)

    def _deal(self, index: int, imp: Imp, name: str) -> Deal:
        pmp = imp.pmp or self._request.pmp
        path = f"$.request.imp[{index}].pmp.deals" if imp.pmp else "$.request.pmp.deals"
        if path not in self._deals:
            self._deals[path] = by_id((pmp and pmp.deals) or (), _deal, path)
        found = self._deals[path].get(name)
        if type(found) is not tuple:
            raise _missing(found, "deal", "The impression has no deal with this `dealid`")
        return found[1]

    def _in_bids_currency(
        self, floor: StatedFloor, rate_of: Callable[[str, str], float | None]
    ) -> float | None:
        if floor.price <= 0:
            return 0.0
        if floor.currency == self.currency:
            return floor.price
        rate = rate_of(_currency(floor.currency), self.currency)
        return rate and floor.price * rate


def _currency(given: str | None) -> str:
    return (given and given.strip().upper()) or DEFAULT_CURRENCY


def _missing(problem: object, kind: str, if_unknown: str) -> Fault:
    return Fault(f"bad_{kind}", str(problem)) if problem else Fault(f"unknown_{kind}", if_unknown)
