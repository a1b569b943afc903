"""Why an impression gets its bid."""

import math
from collections.abc import Iterator
from random import Random

from pydantic import BaseModel

from bidshade.core.controls import Control
from bidshade.core.decision import FIXED, OFF_TABLE, bounds, mean_luck, terms_of
from bidshade.core.effects import PLACEMENT, Shifter, category
from bidshade.core.experiments import Experiment, Group, Splitter
from bidshade.core.legal import check_own_bid, unshaded_bid
from bidshade.core.schemas import Impression
from bidshade.core.table import UNSHIFTED, curve
from bidshade.core.ticks import round_up
from bidshade.core.trials import HELD
from bidshade.operations.control_edits import controls_on
from bidshade.operations.exchanges import ExchangeState, exchange_state
from bidshade.operations.preview import Preview, bid_with, explored, preview
from bidshade.serving.shader import Shader, digits
from bidshade.serving.store_view import StoreView


class Candidate(BaseModel):
    price: float
    win_rate: float
    surplus: float  # expected: win rate × (worth − price)
    chosen: bool


class GroupBid(BaseModel):
    group: str
    share: float
    bid: float | None


class FeatureEffect(BaseModel):
    names: list[str]  # two for a pair, in which empty text is the placement
    categories: list[str]
    factor: float  # on the price
    bid_without: float | None  # were its factor 1


class Explanation(BaseModel):
    bid: float | None  # with no exploration; in shadow mode, the advised bid
    win_rate: float | None
    source: str
    reasons: list[str]
    explored: tuple[float, float] | None = None  # the least and the most that /shade may bid
    candidates: list[Candidate] = []
    controls: list[Control] = []
    experiment: str | None = None
    group: str | None = None  # that the impression's key puts it in
    groups: list[GroupBid] = []
    exchange: ExchangeState | None = None
    features: list[FeatureEffect] = []  # those that moved the price, the largest first


def explain(view: StoreView, shader: Shader, ask: Impression) -> Explanation:
    exchange, shared = shader.exchange_of(ask.exchange), view.shared.current
    name = digits(ask.placement, "placement")
    rule = exchange.rule_for(name, ask.labels)
    if ask.at in (2, 3):
        kind, price = ("second", "value") if ask.at == 2 else ("fixed", "floor")
        reasons = [f"A {kind}-price auction is not shaded: the bid is the {price}, if it is legal."]
        bid = unshaded_bid(ask, rule.max_bid)
        source = "unshaded" if bid else "no-bid"
        return Explanation(bid=bid, win_rate=None, source=source, reasons=reasons)
    if ask.own_bid:
        check_own_bid(ask.own_bid, ask.value, ask.floor or 0.0)

    now = int(view.clock())
    running = (test for test in shared.experiments if test.covers(now, exchange.name, ask))
    test = None if rule.fixed_ratio else next(running, None)
    group, groups = None, []
    if test:
        for one in test.groups:
            bid = ask.own_bid if one.policy == "own" else preview(exchange, ask, one).bid
            groups.append(GroupBid(group=one.name, share=one.share, bid=bid))
        if ask.key is not None and (place := Splitter(test, Random()).assign(ask.key)):
            group = place[1]
    seen = preview(exchange, ask, group)
    bids = [seen.bid, *explored(ask, seen)] if seen.bid else []
    state = exchange_state(exchange.name, view.summaries.of_exchange(exchange.id))
    troubles = [one for one in state.troubles if one.placement in (None, name)]
    return Explanation(
        bid=seen.bid,
        win_rate=seen.win_rate,
        source=seen.source,
        reasons=[
            *_placing(ask, test, group),
            *_pricing(ask, seen, group),
            *(trouble.meaning for trouble in troubles),
        ],
        explored=(min(bids), max(bids)) if bids else None,
        candidates=_candidates(ask, seen),
        controls=controls_on(shared, exchange.name, name, ask.labels),
        experiment=test.name if test else None,
        group=group.name if group else None,
        groups=groups,
        exchange=state,
        features=_features(view.shifters.of(exchange.id), ask, seen),
    )


def _features(shifter: Shifter, ask: Impression, seen: Preview) -> list[FeatureEffect]:
    if not ask.features or seen.kind == FIXED or seen.table[0] == UNSHIFTED:
        return []
    given, effects = {PLACEMENT: ask.placement, **ask.features}, []
    parts = shifter.parts(str(ask.placement), ask.features)
    for names, shift in sorted(parts, key=lambda part: -abs(part[1])):
        effects.append(
            FeatureEffect(
                names=list(names),
                categories=[category(given.get(name)) for name in names],
                factor=math.exp(shift),
                bid_without=bid_with(ask, seen, mean_luck(seen.table), seen.shift - shift),
            )
        )
    return effects


def _candidates(ask: Impression, seen: Preview) -> list[Candidate]:
    """Algorithm 2's: the lowest allowed price and the table's prices above it, on ticks."""
    if not seen.bid or seen.kind == FIXED:
        return []
    lowest, worth, highest = bounds(terms_of(ask), seen.rule)
    highest = max(min(highest, seen.reach), seen.bid)
    learned = curve(seen.table, ask.value, ask.floor or 0.0, seen.shift)
    rates: dict[float, float] = {}
    listed = zip(learned.prices.tolist(), learned.win_rates.tolist(), strict=True)
    for price, rate in [(lowest, None), *reversed(list(listed))]:
        if price > 0 and lowest <= price <= highest:
            bid = round_up(price, ask.tick) if ask.tick else price
            rates.setdefault(bid, learned.win_rate(bid) if rate is None else rate)
    rates.setdefault(seen.bid, learned.win_rate(seen.bid))  # where none of those is legal
    return [
        Candidate(price=bid, win_rate=rate, surplus=rate * (worth - bid), chosen=bid == seen.bid)
        for bid, rate in sorted(rates.items())
        if bid <= highest
    ]


def _placing(ask: Impression, test: Experiment | None, group: Group | None) -> Iterator[str]:
    if ask.own_bid and (not test or (group.policy == "own" if group else ask.key is not None)):
        mode = "Its group" if group else "Shadow mode"
        yield f"{mode}: /shade answers with your own {ask.own_bid:g}, and advises this bid."
    if test and group:
        yield f"Its key puts it in group {group.name!r} ({group.policy}) of test {test.name!r}."
    elif test and ask.key is None:
        yield f"With no key, test {test.name!r} draws its group by lot. This is the bid in none."
    elif test:
        yield f"Its key puts it in no group of test {test.name!r}."


def _pricing(ask: Impression, seen: Preview, group: Group | None) -> Iterator[str]:
    rule, (lowest, worth, highest) = seen.rule, bounds(terms_of(ask), seen.rule)
    if highest < ask.value:
        yield f"No bid may pass {highest:g}, by max_bid or the multiplier."
    if seen.bid is None:
        yield "No positive price from the floor to the value is legal, so there is no bid."
        return
    if rule.fixed_ratio:
        who = (
            "The group" if group else "The control fixed_ratio" if ask.labels else "The kill switch"
        )
        yield f"{who} bids {rule.fixed_ratio:g} of the value."
    else:
        if seen.kind == OFF_TABLE:
            yield "No price in the placement's table fits this value, so the prior's win rates do."
        elif seen.source == "prior":
            yield "The placement has no table yet, so the win rates are the prior's."
        else:
            yield "The win rates are those learned for this placement."
        if ask.multiplier not in (None, 1):
            yield f"The multiplier makes a win worth {ask.multiplier:g} of the value."
        if rule.win_bonus:
            yield f"A win_bonus of {rule.win_bonus:g} makes a win worth {worth:g}."
        yield f"Of the legal prices, this has the most win rate × ({worth:g} − price)."
    if seen.kind == HELD:
        yield f"It is held to {seen.reach:g}, within reach of the prices that have won here."
    if lowest:
        limit = "The cap on shading" if lowest > (ask.floor or 0) else "The floor"
        yield f"{limit} rules out prices below {lowest:g}."
    if rule.frozen:
        yield "The placement is frozen, and learns nothing."
