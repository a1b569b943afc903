from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from bidshade.cli.options import add_settings, settings_from
from bidshade.errors import UserError
from bidshade.state.backup import export
from bidshade.state.shared import store_of


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a new file, or an earlier export")
    add_settings(parser)
    parser.epilog = "The service may keep running. The file holds the ticket keys: keep it secret."


def run(options: Namespace) -> None:
    settings = settings_from(options)
    if not (settings.redis_url or settings.data_dir.is_dir()):
        raise UserError(f"there is no folder {settings.data_dir}; check --data-dir or --redis-url")
    with closing(store_of(settings)) as store:
        copied = export(store, options.file)
    print(f"Exported {copied} to {options.file}.")
