"""Puts the application together."""

import asyncio
import gc
import multiprocessing
import os
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from threading import Thread

from fastapi import FastAPI, Response
from fastapi.responses import PlainTextResponse
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.types import ASGIApp

from bidshade.logs import configure_logging
from bidshade.openrtb.translator import Translator
from bidshade.serving.process import ServingProcess
from bidshade.settings import Settings, load_settings
from bidshade.state.saved_controls import SavedControls
from bidshade.state.shared import store_of
from bidshade.web import admin, page
from bidshade.web.bid_routes import BidRoutes
from bidshade.web.errors import Error, handle_errors
from bidshade.web.metrics.collector import Metrics
from bidshade.web.metrics.meter import Meter
from bidshade.web.metrics.setup import SetupMetrics
from bidshade.web.openapi import make_document, operation_id

WORKERS_FOLDER = "_BIDSHADE_WORKERS_FOLDER"
# Given as a model, it would be listed with its route's own type, which may be CSV.
_ERROR = {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}}


def create_app(settings: Settings, workers_folder: Path | None = None) -> ASGIApp:
    serving = ServingProcess(store_of(settings), settings, SavedControls(settings))
    view, shader, intake, meter = serving.view, serving.shader, serving.intake, Meter()
    translator = Translator(settings, shader, intake)
    metrics = Metrics(view, shader, intake, serving.log_writer, translator, meter, workers_folder)
    setup_metrics = SetupMetrics(view)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        serving.start()  # no request is taken until the tables are in
        gc.collect()
        gc.freeze()  # or each full collection would walk every module and every dict of tables
        snapshots = asyncio.create_task(metrics.watch())
        yield
        snapshots.cancel()
        serving.sync.stop()
        view.store.close()

    app = FastAPIOffline(
        title="bidshade",
        summary="Bid shading for first-price ad auctions.",
        version=version("bidshade"),
        lifespan=lifespan,
        redoc_url=None,
        static_url="/docs/files",
        swagger_ui_parameters={"validatorUrl": None},  # or the page would call swagger.io
        generate_unique_id_function=operation_id,
        separate_input_output_schemas=False,
    )
    app.state.serving = serving
    handle_errors(app)
    app.include_router(admin.router, responses={"4XX": _ERROR, 503: _ERROR})

    app.include_router(page.router)

    @app.get("/healthz", tags=["operations"])
    async def alive() -> dict[str, str]:
        return {"status": "alive"}

    @app.get("/readyz", tags=["operations"], responses={503: {"model": Error}})
    async def ready() -> dict[str, str]:
        """Able to answer /shade, which needs the controls: from the store, or a saved copy."""
        serving.bidding.require_ready()
        failing = view.trouble.ongoing or serving.log_writer.trouble.ongoing
        return {"status": "ready", "store": "unavailable" if failing else "ok"}

    @app.get("/metrics", tags=["operations"], response_class=PlainTextResponse)
    def prometheus() -> Response:
        text = generate_latest(metrics) + generate_latest(setup_metrics)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    document = make_document(app)
    app.openapi = lambda: document  # type: ignore[method-assign]
    return BidRoutes(app, view, shader, intake, translator, meter)


def create_worker_app() -> ASGIApp:
    """For uvicorn's workers, which get their settings through the environment."""
    configure_logging()
    Thread(target=_stop_with_parent, daemon=True).start()
    return create_app(load_settings(), Path(os.environ[WORKERS_FOLDER]))


def _stop_with_parent() -> None:
    """An orphan would keep the port, and answer with no learner behind it."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
