"""`bidshade rotate-key`: seal tickets with a new key."""

from argparse import ArgumentParser, Namespace

from bidshade.cli.admin_api import Json, add_api_arguments, ask
from bidshade.cli.terminal import say


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--revoke-old",
        action="store_true",
        help="after a leak: refuse all earlier tickets, and so lose their notices and actions",
    )
    add_api_arguments(parser)


def run(options: Namespace) -> None:
    ask(options, "POST", "/rotate-key", _print, body={"revoke_old": options.revoke_old})


def _print(rotated: Json) -> None:
    earlier = "still work" if rotated["old_keys"] else "are refused"
    say(f"Tickets are now sealed with a new key. Earlier tickets {earlier}.")
