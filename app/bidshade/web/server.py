"""Runs the application under uvicorn."""

import os
import signal
import socket
import sys
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn
from uvicorn.supervisors import Multiprocess

from bidshade.settings import Settings
from bidshade.web.app import WORKERS_FOLDER, create_app
from bidshade.web.express import ExpressProtocol

UVICORN: dict[str, Any] = {
    "lifespan": "on",
    "http": ExpressProtocol,
    "ws": "none",
    "log_config": None,
    "access_log": False,  # a notice's URL holds its ticket
    "server_header": False,
    "date_header": False,
    "proxy_headers": False,
    "timeout_keep_alive": 125,  # longer than load balancers and bidders keep an idle connection
    "timeout_graceful_shutdown": 5,
    "timeout_worker_healthcheck": 60,  # loading a million tables takes a while
}


def serve(settings: Settings, sockets: list[socket.socket]) -> None:
    """Returns after SIGTERM or SIGINT, once requests are drained and bids are flushed."""
    # uvicorn raises the signal again when it has shut down; that must not skip our own clean-up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    if settings.workers == 1:
        uvicorn.Server(uvicorn.Config(create_app(settings), **UVICORN)).run(sockets)
        return
    with TemporaryDirectory() as folder:
        os.environ.update(settings.as_environment() | {WORKERS_FOLDER: folder})
        factory = "bidshade.web.app:create_worker_app"
        config = uvicorn.Config(factory, factory=True, workers=settings.workers, **UVICORN)
        Multiprocess(config, sockets).run()
