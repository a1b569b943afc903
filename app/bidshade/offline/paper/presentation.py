"""A study as sentences, tables, figures and JSON."""

import math
from collections.abc import Iterator
from typing import Any

from bidshade.offline.charts import BarChart, LineChart, Section, Series, Table
from bidshade.offline.paper.experiments import Entry, Experiment, Placement, Study
from bidshade.offline.paper.protocol import CPM, METRICS, RATIO, SURPLUS
from bidshade.offline.paper.rivals import best_fixed_ratio

SCORING = (
    "As in the paper's section 4.1, only auctions that the log won are scored. Surplus is a test "
    "day's, and its deviation is between trials. cpm is the mean winning bid, and ratio the share "
    "of the scored auctions still won. The paper's figures are for its own logs, in its own units."
)


def remarks(study: Study) -> list[str]:
    runs = f"Folds (a prior, a training and a test day): {study.folds}. "
    runs += f"Trials on each: {study.settings.trials}."
    sizes = [
        f"Placement {one.name}: {one.rounds[-1]:,.0f} rounds and {one.scored:,.0f} scored auctions."
        for one in study.placements
    ]
    return [*study.notes, runs, *sizes, SCORING]


def table(study: Study, experiment: Experiment) -> Table:
    published = any(entry.published for entry in experiment.entries)
    head = ["Placement", "Method", "Surplus", "Deviation", "Of best fixed", "cpm", "Ratio"]
    rows = []
    for placement in study.placements:
        for entry in experiment.entries:
            result = placement.results[entry.method]
            surplus, cpm, ratio = result.mean[-1]
            rows.append(
                [
                    placement.name if entry is experiment.entries[0] else "",
                    entry.name,
                    *(_amount(x, surplus) for x in (surplus, result.deviation[-1, SURPLUS])),
                    _shown(_share(placement, entry), ".1%"),
                    _amount(cpm, cpm),
                    f"{ratio:.3f}",
                    *([_published(entry)] if published else []),
                ]
            )
    return Table(head + ["Paper, A / B"] * published, rows, 2, experiment.title)


def markdown(study: Study, experiment: Experiment) -> str:
    """A compact table for documents: surplus as a share of the best fixed ratio's."""
    names = [
        "".join(c if c.isalnum() else f"&#{ord(c)};" for c in p.name) for p in study.placements
    ]
    published = any(entry.published for entry in experiment.entries)
    rows = [["Method", *names, *["Paper, A / B"] * published]]
    rows.append(["---", *["---:"] * (len(rows[0]) - 1)])
    for entry in experiment.entries:
        cells = [entry.name]
        for placement in study.placements:
            result = placement.results[entry.method]
            surplus, deviation = result.mean[-1, SURPLUS], result.deviation[-1, SURPLUS]
            share = _shown(_share(placement, entry), ".1%")
            cells.append(f"{_amount(surplus, surplus)} ± {_amount(deviation, surplus)} ({share})")
        rows.append(cells + [_published(entry)] * published)
    return "\n".join([f"### {experiment.title}", "", *(f"| {' | '.join(row)} |" for row in rows)])


def sections(study: Study) -> list[Section]:
    parts = [Section("Data and scoring", remarks(study))]
    for experiment in study.experiments:
        numbers = table(study, experiment)
        numbers = Table(numbers.head, numbers.rows, numbers.text_columns)
        if not experiment.figure:
            parts.append(Section(experiment.title, [numbers, *_bars(study, experiment)]))
            continue
        caption = "Test-day scores after each number of rounds: the mean, and one deviation."
        parts.append(Section(experiment.title, [numbers]))
        parts.append(Section(experiment.figure, [caption, *_lines(study, experiment)]))
    return parts


def as_json(study: Study) -> dict[str, Any]:
    """NaN stands for a figure that doesn't exist, such as the cpm of no wins."""
    return {
        "folds": study.folds,
        "trials": study.settings.trials,
        "seed": study.settings.seed,
        "notes": study.notes,
        "placements": [
            {
                "placement": placement.name,
                "rounds": placement.rounds.tolist(),
                "scored_auctions": placement.scored,
                "experiments": {
                    experiment.name: {e.name: _figures(placement, e) for e in experiment.entries}
                    for experiment in study.experiments
                },
            }
            for placement in study.placements
        ],
    }


def _figures(placement: Placement, entry: Entry) -> dict[str, Any]:
    result = placement.results[entry.method]
    figures: dict[str, Any] = {"share_of_best_fixed_ratio": _share(placement, entry)}
    for at, metric in enumerate(METRICS):
        means, deviations = result.mean[:, at].tolist(), result.deviation[:, at].tolist()
        figures[metric] = {"mean": means[-1], "deviation": deviations[-1]}
        if len(means) > 1:
            figures[metric] |= {"means": means, "deviations": deviations}
    return figures


def _lines(study: Study, experiment: Experiment) -> Iterator[LineChart]:
    for metric in (CPM, RATIO):
        for placement in study.placements:
            series = []
            for entry in experiment.entries:
                result, ones = placement.results[entry.method], 1 + 0 * placement.rounds
                mean, spread = result.mean[:, metric] * ones, result.deviation[:, metric]
                series.append(
                    Series(entry.name, placement.rounds, mean, mean - spread, mean + spread)
                )
            name = METRICS[metric]
            yield LineChart(f"{name}, placement {placement.name}", "Rounds", name, series)


def _bars(study: Study, experiment: Experiment) -> Iterator[BarChart]:
    names = [entry.name for entry in experiment.entries]
    for placement in study.placements:
        shares = [100 * _share(placement, entry) for entry in experiment.entries]
        yield BarChart(
            f"Surplus, placement {placement.name}",
            "Percent of the best fixed ratio's",
            names,
            [Series(experiment.entries[0].name, None, shares)],
        )


def _share(placement: Placement, entry: Entry) -> float:
    own, fixed = (placement.results[m].mean[-1, SURPLUS] for m in (entry.method, best_fixed_ratio))
    return float(own / fixed) if fixed else math.nan


def _published(entry: Entry) -> str:
    return "{:.2f} / {:.2f}".format(*entry.published) if entry.published else ""


def _amount(amount: float, scale: float) -> str:
    """With the decimals that give `scale` four digits."""
    decimals = max(3 - math.floor(math.log10(scale)), 0) if scale > 0 else 0
    return _shown(amount, f",.{decimals}f")


def _shown(number: float, style: str) -> str:
    return "-" if math.isnan(number) else format(number, style)
