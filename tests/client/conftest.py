import asyncio
from contextlib import ExitStack

import pytest

from bidshade.client import AsyncClient, Client
from tests.support.machine import free_port
from tests.support.service import serving

KEY = "bidder-key"
PATIENT = 60  # seconds, for calls that must not miss their deadline on a busy machine


class Awaited:
    """An AsyncClient that a test can call as it would a Client."""

    def __init__(self, *arguments, **options):
        self._client = AsyncClient(*arguments, **options)

    def __getattr__(self, name):
        found = getattr(self._client, "aclose" if name == "close" else name)
        if name in ("shade", "shade_many", "flush", "close"):
            return lambda *arguments, **options: asyncio.run(found(*arguments, **options))
        return found


@pytest.fixture(params=[Client, Awaited], ids=["sync", "async"])
def connect(request):
    with ExitStack() as stack:

        def make(url, **options):
            client = request.param(url, **{"api_key": KEY, "deadline": PATIENT} | options)
            stack.callback(client.close, 0)
            return client

        yield make


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    settings = {"clock": "manual", "learner": "bayesmab", "feedback_port": free_port()}
    with serving(tmp_path_factory.mktemp("service"), api_key=KEY, **settings) as running:
        running.key = KEY
        running.public_url = f"http://127.0.0.1:{settings['feedback_port']}"
        yield running
