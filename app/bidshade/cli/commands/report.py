"""`bidshade report`: an A/B test's results and prices by hour, or else savings."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from bidshade.cli.admin_api import Json, add_api_arguments, ask
from bidshade.cli.savings import add_savings_arguments, asks_for_savings, report_savings
from bidshade.cli.terminal import moment, percent, print_table, say
from bidshade.core.text import HUGE_CHANGE, NOTHING, amount
from bidshade.errors import UserError

METRICS = {
    "cpm": "CPM",
    "cpa": "CPA",
    "roi": "ROI",
    "win_rate": "win rate",
    "surplus": "surplus a bid",
}
OTHER = {"outside": "Outside any test", "shadow": "Shadow mode"}
STARS = (0.1, 0.05, 0.01)  # as in the paper's Table 5
OF_TESTS = ("experiment", "level", "hours", "per")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("experiment", nargs="?", help="a test's name (default: the latest)")
    parser.add_argument("--level", type=float, help="of confidence (default: 0.95)")
    parser.add_argument("--hours", type=int, help="how many to list (default: 24)")
    parser.add_argument(
        "--per",
        type=float,
        metavar="N",
        help="impressions that a price is for (default: by --unit)",
    )
    parser.add_argument("--currency", metavar="CODE", help="(default: the service's)")
    add_savings_arguments(parser)
    add_api_arguments(parser)


def run(options: Namespace) -> None:
    query = {name: vars(options)[name] for name in OF_TESTS if vars(options)[name] is not None}
    if not asks_for_savings(options):
        query = {"hours": 24, "currency": options.currency} | query
        ask(options, "GET", "/report", _print, query=query)
    elif query:
        raise UserError("a test's name, --level, --hours and --per are not for a report of savings")
    else:
        report_savings(options)


def _print(report: Json) -> None:
    if test := report["experiment"]:
        until = f" to {moment(test['end'])}" if test["end"] else ""
        say(f"{test['name']}: {test['state']}, from {moment(test['start'])}{until}")
        _print_verdicts(report["groups"])
        _print_counts(report["groups"])
        print_comparisons(report)
        for group in report["groups"]:
            _print_hours(group, f"{group['name']}, by hour")
    else:
        say("There has been no A/B test.")
    for traffic in report["other"]:
        title = OTHER[traffic["name"]]
        say("", f"{title}, in the last {report['hours']:,} hours")
        _print_counts([traffic])
        figures = [_figure(metric, traffic["metrics"][metric]) for metric in METRICS]
        print_table(list(METRICS.values()), [figures], text_columns=0)
        _print_hours(traffic, f"{title}, by hour")
    if test or report["other"]:
        say("", f"Money is in {report['currency']}.")
    if report["notes"]:
        say("", *report["notes"])


def _print_verdicts(groups: list[Json]) -> None:
    verdicts = ["The control", *(one["verdict"]["text"] for one in groups[1:])]
    rows = [
        [one["name"], one["policy"], f"{100 * one['share']:g}%", verdict]
        for one, verdict in zip(groups, verdicts, strict=True)
    ]
    print_table(["group", "policy", "share", "verdict"], rows, text_columns=4)


def print_comparisons(report: Json) -> None:
    control, *others = report["groups"]
    for group in others:
        rows = [
            [
                label,
                *(_figure(metric, one["metrics"][metric]) for one in (control, group)),
                *_contrast(group["against_control"][metric]),
            ]
            for metric, label in METRICS.items()
            if control["metrics"][metric] or group["metrics"][metric]
        ]
        title = f"{group['name']} against the control, with {100 * report['level']:g}% intervals"
        if rows:
            print_table(["", control["name"], group["name"], "change", "p"], rows, title)


def _print_counts(groups: list[Json]) -> None:
    rows = [
        [one["name"], *(f"{one[count]:,}" for count in ("bids", "wins", "voided", "actions"))]
        + [amount(one[name]) for name in ("spend", "revenue", "mean_value", "mean_bid")]
        for one in groups
    ]
    head = ["", "bids", "wins", "voided", "actions", "spend", "revenue", "mean value", "mean bid"]
    print_table(head, rows)


def _print_hours(traffic: Json, title: str) -> None:
    prices = {"value": "value", "bid": "bid", "value_won": "value won", "paid": "paid"}
    if traffic["mean_advised"] is not None:
        prices = {"value": "value", "bid": "own bid", "advised": "advised bid", "paid": "paid"}
    rows = [
        [moment(hour["start"]), f"{hour['bids']:,}", percent(hour["wins"] / hour["bids"])]
        + [amount(hour[price]) for price in prices]
        for hour in traffic["hours"]
    ]
    if rows:
        print_table(["hour", "bids", "win rate", *prices.values()], rows, title)


def _bounded(interval: Json, spell: Callable[[float], str]) -> str:
    estimate, low, high = interval["estimate"], interval["low"], interval["high"]
    return spell(estimate) + ("" if low == high else f" [{spell(low)}, {spell(high)}]")


def _figure(metric: str, interval: Json | None) -> str:
    return _bounded(interval, percent if metric == "win_rate" else amount) if interval else NOTHING


def _contrast(contrast: Json | None) -> list[str]:
    if contrast is None:
        return [NOTHING, NOTHING]
    change, p_value = contrast["change"], contrast["p_value"]
    if change and change["estimate"] < HUGE_CHANGE:
        text = _bounded(change, lambda share: percent(share, "+"))
    else:
        text = _bounded(contrast["difference"], lambda gap: amount(gap, "+"))
    if p_value is None:
        return [text, NOTHING]
    stars = "*" * sum(p_value < level for level in STARS)
    return [text, ("<0.001" if p_value < 0.001 else f"{p_value:.3f}") + f" {stars:3}"]
