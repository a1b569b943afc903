"""The `bidshade` command."""

import argparse
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import version

from bidshade.errors import UserError
from bidshade.store.base import StoreError

COMMANDS = {
    "serve": "answer bids and learn from notices",
    "learn": "run a learner apart from the serving processes",
    "demo": "play a simulated market against a real server",
    "simulate": "compare learners on simulated markets",
    "replay": "show what shading would have saved on your auction logs",
    "warm-start": "teach the live service from auction logs",
    "paper": "rerun the BayesMAB paper's experiments",
    "placements": "list placements, or inspect one",
    "exchanges": "show what each exchange's feedback has shown, or reset one",
    "trouble": "name what needs attention, and since when",
    "features": "list an exchange's features by how much they move prices",
    "explain": "say why an impression gets its bid",
    "control": "cap, pace, freeze, reset or switch off shading",
    "experiment": "start, stop or list A/B tests",
    "report": "show an A/B test's results",
    "rotate-key": "replace the ticket key",
    "export": "write all learned state to a file",
    "restore": "load an exported file into an empty store",
}
OFFLINE_PACKAGES = ("backports", "jinja2", "matplotlib", "polars", "scipy")


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser(
        "bidshade", description="Bid shading for first-price auctions."
    )
    parser.add_argument("--version", action="version", version=version("bidshade"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in arguments[:1]:  # only the chosen command pays for its imports
            with _naming_the_extra():
                module = import_module(f"{__name__}.commands.{name.replace('-', '_')}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    options = parser.parse_args(arguments)
    try:
        with _naming_the_extra():
            options.run(options)
        sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`; the last flush would fail too
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (UserError, StoreError, OSError) as error:
        sys.exit(f"bidshade: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


@contextmanager
def _naming_the_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if (package := str(error.name).partition(".")[0]) not in OFFLINE_PACKAGES:
            raise
        sys.exit(
            f"bidshade: this command needs {package}, which comes with the extra `offline`; "
            "in the checkout, run: pip install '.[offline]'"
        )
