from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from bidshade.cli.options import add_settings, settings_from
from bidshade.state.backup import restore
from bidshade.state.shared import store_of


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="written by `bidshade export`")
    add_settings(parser)
    parser.epilog = "Start the service afterwards, with the --shards and --clock that it had."


def run(options: Namespace) -> None:
    with closing(store_of(settings_from(options))) as store:
        copied = restore(store, options.file)
    print(f"Restored {copied} from {options.file}.")
