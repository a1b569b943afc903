"""Runs the application under uvicorn."""

import os
import signal
import socket
import sys
from ipaddress import ip_address
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn
from uvicorn.supervisors import Multiprocess

from bidshade.errors import UserError
from bidshade.settings import Settings
from bidshade.web.app import WORKERS_FOLDER, create_app

UVICORN: dict[str, Any] = {
    "lifespan": "on",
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


def listen(settings: Settings) -> list[socket.socket]:
    sockets = [_bind(settings.host, settings.port)]
    local = ip_address(sockets[0].getsockname()[0]).is_loopback
    if not (local or settings.api_key or settings.allow_no_api_key):
        sockets[0].close()
        raise UserError(
            f"{settings.host} is not a loopback address: set BIDSHADE_API_KEY, "
            "or pass --allow-no-api-key"
        )
    if settings.feedback_port:
        sockets.append(_bind(settings.feedback_host or settings.host, settings.feedback_port))
    return sockets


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


def _bind(host: str, port: int) -> socket.socket:
    listener = socket.socket(
        socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP
    )
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise UserError(f"can't listen on {host}:{port}: {error.strerror}") from None
    return listener
