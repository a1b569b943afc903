"""`bidshade placements`: list placements, or inspect one."""

from argparse import ArgumentParser, Namespace

from bidshade.cli.admin_api import Json, add_api_arguments, ask
from bidshade.cli.commands.control import print_controls
from bidshade.cli.terminal import moment, percent, print_table, say
from bidshade.core.text import amount
from bidshade.errors import UserError

COUNTS = ("bids", "wins", "losses", "voided")


def add_arguments(parser: ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument("placement", nargs="?", help="the one to inspect")
    which.add_argument("--search", metavar="TEXT", help="list those whose names hold this")
    parser.add_argument("--exchange", help="(default: all in a list, `default` for one placement)")
    parser.add_argument("--limit", type=int, metavar="N", help="list the N busiest (default: 50)")
    parser.add_argument("--value", type=float, help="for the curve (default: its typical value)")
    add_api_arguments(parser)


def run(options: Namespace) -> None:
    given = vars(options)
    if options.placement is not None:
        query = {name: given[name] for name in ("placement", "exchange", "value")}
        ask(options, "GET", "/placement", _print_one, query=query)
    elif options.value is not None:
        raise UserError("--value goes with the name of one placement")
    else:
        query = {name: given[name] for name in ("search", "exchange", "limit")}
        ask(options, "GET", "/placements", _print_list, query=query)


def _print_list(found: Json) -> None:
    placements = found["placements"]
    if not placements:
        say("No placement matches.")
        return
    rows = [
        [
            one["placement"],
            one["exchange"],
            *(f"{one[count]:,}" for count in COUNTS),
            percent(one["wins"] / one["bids"] if one["bids"] else None),
            moment(one["seen"]),
        ]
        for one in placements
    ]
    title = f"{len(placements):,} of {found['matches']:,} placements, the busiest first"
    print_table(["placement", "exchange", *COUNTS, "win rate", "last seen"], rows, title, 2)


def _print_one(one: Json) -> None:
    say(f"{one['placement']} on exchange {one['exchange']}")
    if one["seen"]:
        counts = ", ".join(f"{one[count]:,} {count}" for count in COUNTS)
        say(f"{counts}; last seen {moment(one['seen'])}")
    else:
        say("It has never been seen. This is how it would start.")
    print_table(
        ["price", "win rate", "deviation"],
        [
            [amount(p["price"]), percent(p["win_rate"]), percent(p["deviation"])]
            for p in one["curve"]
        ],
        f"Win rates ({one['source']}) at value {amount(one['value'])}",
        text_columns=0,
    )
    print_table(
        ["value", "bid", "of value", "win rate"],
        [
            [
                amount(row["value"]),
                amount(row["bid"]),
                percent(row["bid"] and row["bid"] / row["value"]),
                percent(row["win_rate"]),
            ]
            for row in one["bids_by_value"][::2]
        ],
        "Bid for each value",
        text_columns=0,
    )
    if one["controls"]:
        print_controls(one)
