"""Bids, wins, spend, savings and surplus, by label, exchange, day or hour."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from bidshade.core.arrays import Floats, Ints
from bidshade.core.labels import parse_pairs
from bidshade.operations.pauses import pause
from bidshade.operations.periods import Period, Span, Step, period_of
from bidshade.operations.savings_question import Question
from bidshade.operations.savings_sums import PRICES, Summing
from bidshade.settings import Settings
from bidshade.state.savings import read_consistently
from bidshade.state.savings_tally import MEASURES
from bidshade.store.base import Store

MOST_NAMES = 200


@dataclass(frozen=True)
class Table:
    """By column, since it may have a million rows."""

    by: list[str]
    period: Period
    keys: list[tuple[Sequence[str | None], Ints]]  # texts, and each row's; the currency is last
    sums: Floats  # [measure, row], as money
    row_count: int  # before the limit
    totals: dict[str, Floats]  # by currency
    labels: list[str]  # the names in use
    notes: list[str]


def make_table(store: Store, settings: Settings, question: Question, now: float) -> Table:
    period = period_of(question.first, question.to, question.tz, now)
    step: Step = "hour" if "hour" in question.by else "day" if "day" in question.by else None
    spans = []
    for span in period.spans(step, now):
        spans.append(span)
        if len(spans) % 8 == 0:
            pause()
    spans = spans or [Span(0, 0, "", "")]
    read = partial(Summing, settings, question, spans, now)
    summing = read_consistently(store, settings.shards, read)
    tally = summing.total
    # Money that moved from "unknown" to its labels leaves only rounding errors there.
    tally = tally.where(np.any(tally.sums[~PRICES], axis=0))
    when, exchange, labels = (column.rows().astype(np.int64) for column in tally[:3])
    order = np.lexsort((-tally.sums[MEASURES.index("spend")], when))[: question.limit]

    exchanges, combinations = list(summing.exchanges.numbers), list(summing.labels.numbers)
    columns: dict[str, tuple[Sequence[str | None], Ints]] = {
        "day": ([span.day for span in spans], when[order]),
        "hour": ([span.hour for span in spans], when[order]),
        "exchange": ([name for name, _ in exchanges], exchange[order]),
    }
    for at, name in enumerate([name for name in question.by if name not in columns]):
        columns[name] = [combination[at] for combination in combinations], labels[order]
    currencies = [currency for _, currency in exchanges]
    totals: dict[str, Floats] = {}
    by_exchange = np.array([np.bincount(exchange, row) for row in tally.sums]).T
    for group in tally.exchange.values.tolist():
        totals[currencies[group]] = totals.get(currencies[group], 0) + by_exchange[group]
    notes = _notes(question, settings, summing.label_names, totals)
    return Table(
        by=question.by,
        period=period,
        keys=[*(columns[name] for name in question.by), (currencies, exchange[order])],
        sums=tally.sums.take(order, axis=1),
        row_count=tally.size,
        totals=totals,
        labels=sorted(summing.label_names)[:MOST_NAMES],
        notes=list(notes),
    )


def _notes(
    question: Question, settings: Settings, names: set[str], totals: Mapping[str, Floats]
) -> Iterator[str]:
    for name in dict.fromkeys([*question.label_names, *parse_pairs(question.label)]):
        if name not in names:
            known = f" Labels in use: {', '.join(sorted(names)[:20])}." if names else ""
            yield f"No bid in this period has the label {name!r}.{known}"
    wanted = question.currency or settings.currency
    if apart := sorted(totals.keys() - {wanted}):
        yield f"There is no rate from {', '.join(apart)} to {wanted} (--rates), so rows keep it."
