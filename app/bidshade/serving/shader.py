"""From an impression to a bid and its ticket. It touches only memory, from any thread."""

from collections.abc import Callable
from random import Random

from msgspec import msgpack

from bidshade.core.controls import NO_RULE, Rule
from bidshade.core.decision import FIXED, Decide, decide, terms_of
from bidshade.core.effects import Features
from bidshade.core.experiments import Group, Splitter
from bidshade.core.legal import check_own_bid, unshaded_bid
from bidshade.core.records import BID_STRUCT, BUCKETS, SHADOW_GROUP, TICKET_STRUCT
from bidshade.core.schemas import (
    DEFAULT_EXCHANGE,
    LONGEST_NAME,
    Answer,
    BadInput,
    Impression,
    ShadowAnswer,
)
from bidshade.core.store_keys import shard_of
from bidshade.core.table import Table, win_rate_of
from bidshade.core.tickets import Sealer
from bidshade.core.ticks import whole
from bidshade.core.trials import PROBE, USUAL, Guidance
from bidshade.serving.exchange import ServedExchange

SOURCES = ("learned", "prior", "fixed", "unshaded", "shadow", "own", "no-bid")
_pack, _TICKET_PART = BID_STRUCT.pack, slice(TICKET_STRUCT.size)
_encode = msgpack.Encoder().encode


class Shader:
    def __init__(
        self, sealer: Sealer, rng: Random, open_exchange: Callable[[str], ServedExchange]
    ) -> None:
        self.sealer = sealer
        self.exchanges: dict[str | int | None, ServedExchange] = {}
        self.splitters: list[Splitter] = []
        self.answered = dict.fromkeys(SOURCES, 0)
        self._open_exchange = open_exchange
        self._random = rng.random
        self._decide: Decide = decide

    def decide_with(self, quicker: Decide) -> None:
        self._decide = quicker

    def shade(self, ask: Impression, now: int) -> Answer:
        name = ask.placement
        if type(name) is not str:
            name = digits(name, "placement")
        exchange = self.exchanges.get(ask.exchange) or self.exchange_of(ask.exchange)
        if ask.at and ask.at != 1:
            return self._unticketed(ask, exchange.rule_for(name, ask.labels))
        buffers, guide = exchange.buffers, exchange.guide
        if known := exchange.tables.get(name):
            placement, shard, table, source = known.placement, known.shard, known.table, "learned"
        else:
            placement, table, source = exchange.id_of(name), exchange.prior, "prior"
            shard = shard_of(placement, len(buffers))
        guidance = guide.by_shard[shard]
        if guide.by_placement:
            guidance = guide.by_placement.get(name, guidance)
        rule, cell, own_bid = NO_RULE, 0, ask.own_bid
        if exchange.ruled:
            rule = exchange.rule_for(name, ask.labels)
            if rule.fixed_ratio:
                source = "fixed"  # the kill switch outranks an experiment
            elif self.splitters and (place := self._assign(ask, exchange, now)):
                cell, group = place
                table, source, rule = in_group(group, exchange, name, table, source, rule)
                if own_bid and group.policy != "own":
                    # Or the groups would differ in the impressions that they refuse.
                    check_own_bid(own_bid, ask.value, ask.floor or 0.0)
                    own_bid = None
        if own_bid:
            guidance = Guidance(guidance.reach)  # advice is never a trial

        random, decide = self._random, self._decide  # quicker than calling them as methods
        features = ask.features
        shift = exchange.shifter.shift(name, features)
        value, floor, tick, multiplier, _ = terms = terms_of(ask)
        bid, win_rate, kind, usual = decide(terms, table, rule, guidance, random(), shift)
        if own_bid:
            check_own_bid(own_bid, value, floor)
            win_rate = win_rate_of(table, value, floor, own_bid, shift)
            bid, kind, usual = own_bid, USUAL, bid
            source, cell = ("own", cell) if cell else ("shadow", SHADOW_GROUP * BUCKETS)
        elif not bid:
            self.answered["no-bid"] += 1
            return Answer(None, None, None, "no-bid")

        if kind == PROBE:
            guide.count_probe(name, shard)
        elif kind < 0:
            kind, source = USUAL, source if kind == FIXED else "prior"
        self.answered[source] += 1
        next_serial, keep, keep_detailed = buffers[shard]
        record = _pack(
            next_serial(), placement << 8 | cell, exchange.id, now, bid, value,
            floor, win_rate, usual, kind, multiplier,
        )  # fmt: skip
        if features or ask.labels:
            try:
                keep_detailed(_encode((record, features, ask.labels)))
            except OverflowError:
                maps = _as_text(features, "features"), _as_text(ask.labels, "labels")
                keep_detailed(_encode((record, *maps)))
        else:
            keep(record)
        ticket = self.sealer.seal(record[_TICKET_PART])
        if tick and not tick % 1:
            bid, usual = whole(bid), whole(usual)
        if own_bid:
            return ShadowAnswer(bid, win_rate, ticket, source, usual or None)
        return Answer(bid, win_rate, ticket, source)

    def count(self) -> int:
        """Of the impressions answered so far."""
        return sum(self.answered.values())

    def exchange_of(self, given: str | int | None) -> ServedExchange:
        name = DEFAULT_EXCHANGE if given is None else digits(given, "exchange")
        exchange = self.exchanges.get(name) or self._open_exchange(name)
        if given is None and name in self.exchanges:
            self.exchanges[None] = exchange
        return exchange

    def _assign(
        self, ask: Impression, exchange: ServedExchange, now: int
    ) -> tuple[int, Group] | None:
        for splitter in self.splitters:
            if splitter.experiment.covers(now, exchange.name, ask):
                return splitter.assign(ask.key)
        return None

    def _unticketed(self, ask: Impression, rule: Rule) -> Answer:
        """Second-price and fixed-price auctions, which there is no shading or learning in."""
        bid = unshaded_bid(ask, rule.max_bid)
        source = "unshaded" if bid else "no-bid"
        self.answered[source] += 1
        if bid and ask.tick and not ask.tick % 1:
            bid = whole(bid)
        return Answer(bid, None, None, source)


def in_group(
    group: Group, exchange: ServedExchange, name: str, table: Table, source: str, rule: Rule
) -> tuple[Table, str, Rule]:
    """The table, source and rule of an impression in an A/B group."""
    if group.policy in ("unshaded", "fixed"):
        return table, group.policy, rule._replace(fixed_ratio=group.ratio or 1.0)
    if tables := exchange.by_learner.get(group.policy):
        known = tables[0].get(name)
        table, source = (known.table, "learned") if known else (tables[1], "prior")
    return table, source, rule


def _as_text(entries: Features | None, field: str) -> Features | None:
    """For integers of more than 64 bits."""
    return entries and {
        name: digits(entry, field) if type(entry) is int else entry
        for name, entry in entries.items()
    }


def digits(name: str | int, field: str) -> str:
    text = str(name)
    if len(text) > LONGEST_NAME:
        raise BadInput(f"Expected at most {LONGEST_NAME} digits - at `$.{field}`")
    return text
