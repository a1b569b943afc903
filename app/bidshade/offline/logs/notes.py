"""What the reader assumed or set aside, in words for the user."""

from collections.abc import Iterator, Mapping
from datetime import timedelta

import numpy as np

from bidshade.core.arrays import Records, joined
from bidshade.offline.logs.problems import excerpt
from bidshade.offline.logs.scan import NO_COLUMN, UNNAMED, Scan
from bidshade.offline.logs.units import narrowest_win


def reading_notes(scan: Scan, samples: Mapping[str, Records], end: float) -> Iterator[str]:
    findings = scan.findings
    if True not in scan.timed:
        yield f"No time column: rows are taken in order, over {timedelta(seconds=round(end))}."
    if not scan.named:
        yield f"No placement column: those rows count as one placement, {NO_COLUMN}."
    if scan.unnamed_rows:
        yield f"Rows with an empty placement: {scan.unnamed_rows:,}. They count as one, {UNNAMED}."
    used = {*scan.sources, *["price"] * ("min_to_win" in scan.sources)}
    for role, name in (pair for pair in scan.unused.items() if pair[0] not in used):
        yield f"Column {excerpt(name)} is not used. If it is the {role}, pass --column {role}=NAME."
    if findings.filtered_rows:
        yield f"Rows left out by a filter: {findings.filtered_rows:,}."
    if findings.skipped_rows:
        first = next(iter(findings.skipped.values())).text.partition(": ")[2]
        yield f"Bad rows left out: {findings.skipped_rows:,}. The first: {first}."
    if scan.wins:
        yield from scan.wins.notes()
    yield from _doubts(scan, samples)


def _doubts(scan: Scan, samples: Mapping[str, Records]) -> Iterator[str]:
    rows = joined(list(samples.values()))
    if scan.options.won_words and not rows["won"].any():
        yield "No outcome is one of --won-words, so every bid counts as lost."
    if (over := (rows["bid"] > 1.01 * rows["value"]).mean()) > 0.1:
        yield (
            f"{over:.0%} of the logged bids are above their value, and no shaded bid is. "
            "Check that the value is the most that an impression was worth."
        )
    if len(rows) >= 100 and rows["won"].all():
        yield (
            "Every bid won. If this log lists only wins, it hides what higher bids would have won; "
            "give the log of all bids, and this one with --wins."
        )
    if not scan.options.same_units:
        yield from _doubts_of_units(samples)
    if scan.wins and len(won := rows["time"][rows["won"]]) >= 100:
        outside = ((rows["time"] < won.min()) | (rows["time"] > won.max())).mean()
        if outside > 0.1:
            yield (
                f"{outside:.0%} of the bids come before the first win or after the last, and count "
                "as lost. If the wins cover less time than the bids, cut the bids with --where."
            )
    sizes = [np.median(some["value"]) for some in samples.values() if len(some)]
    if len(set().union(*scan.currencies.values())) > 1 or max(sizes) > 100 * min(sizes) > 0:
        yield (
            "The exchanges seem to be in different currencies or units, and totals add them up as "
            "they are. Convert them with --column, or take one exchange with --where."
        )


def _doubts_of_units(samples: Mapping[str, Records]) -> Iterator[str]:
    """Gaps that a market could explain, so that they don't stop the command."""
    for exchange, rows in samples.items():
        priced = rows[(rows["price"] > 0) & (rows["bid"] > 0)]
        if len(priced) < 100:
            continue
        shares, found = priced["price"] / priced["bid"], ""
        if np.ptp(np.quantile(np.log(shares), [0.05, 0.95])) < 0.2:
            continue  # such prices follow the bid, which has its own note
        if not 1 / 20 < (usual := float(np.median(shares))) < 8:
            found = f"the usual price is {usual:.3g} times the bid"
        elif (top := narrowest_win(rows)) < 0.85:
            found = f"many bids lost, yet hardly a win has a price over {top:.2g} of its bid"
        if found:
            where = f"On exchange {excerpt(exchange)}" if len(samples) > 1 else "In this log"
            yield (
                f"{where} {found}. If prices are in another currency, or net of a fee, "
                "convert them with --column price='NAME * RATE'."
            )
