"""A small OpenRTB 2.6 banner bidder that shades its bids and asks for their notices.

BIDSHADE_URL=http://127.0.0.1:8000 NOTICE_URL=https://notices.example/feedback \
    uvicorn --app-dir examples bidder:app --port 8080
"""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from bidshade.client import AsyncClient, Impression

NOTICE_URLS = {
    "nurl": "&won=1&min_to_win=${AUCTION_MIN_TO_WIN}",
    "burl": "&won=1&min_to_win=${AUCTION_MIN_TO_WIN}",
    "lurl": "&loss_reason=${AUCTION_LOSS}&min_to_win=${AUCTION_MIN_TO_WIN}",
}
CREATIVE = {"crid": "hello", "adomain": ["advertiser.example"], "mtype": 1, "adm": "<p>Hello</p>"}
CURRENCY, TICK = "USD", 0.01


class Marketplace(BaseModel):
    private_auction: int = 0


class Imp(BaseModel):
    id: str
    tagid: str = ""
    banner: dict[str, Any] | None = None
    bidfloor: float = 0
    bidfloorcur: str = "USD"
    pmp: Marketplace = Marketplace()


class Publication(BaseModel):
    id: str = ""
    domain: str = ""
    bundle: str = ""


class BidRequest(BaseModel):
    id: str
    imp: Annotated[list[Imp], Field(min_length=1)]
    at: int = 2  # in OpenRTB, an absent `at` means second price
    tmax: Annotated[int, Field(ge=0, le=60_000)] = 0
    test: int = 0
    cur: list[str] = [CURRENCY]
    site: Publication | None = None
    app: Publication | None = None


def value_of(imp: Imp) -> float:
    """Your model goes here: the most that this impression is worth, as a CPM."""
    return 4.0


def impression_of(imp: Imp, request: BidRequest, exchange: str) -> Impression:
    where = request.app or request.site or Publication()
    placement = f"{where.bundle or where.domain or where.id}/{imp.tagid}"[:256]
    at: Any = request.at  # a type of the exchange's own is refused, and gets no bid
    return Impression(placement, value_of(imp), imp.bidfloor, exchange, TICK, at)


async def respond(
    request: BidRequest, exchange: str, shader: AsyncClient, notice_url: str
) -> dict[str, Any] | None:
    imps = [
        imp
        for imp in request.imp
        if imp.banner is not None
        and not imp.pmp.private_auction
        and imp.bidfloorcur == CURRENCY
        and CURRENCY in request.cur
        and not request.test  # its outcome would teach a market that doesn't exist
    ]
    asks = [impression_of(imp, request, exchange) for imp in imps]
    answers = await shader.shade_many(asks, deadline=request.tmax / 10_000 or None)  # a tenth
    bids = []
    for imp, answer in zip(imps, answers, strict=True):
        if answer.bid:
            bid = {"id": imp.id, "impid": imp.id, "price": answer.bid, **CREATIVE}
            if answer.ticket:
                start = f"{notice_url}?ticket={answer.ticket}"
                bid |= {name: start + rest for name, rest in NOTICE_URLS.items()}
            bids.append(bid)
    return {"id": request.id, "cur": CURRENCY, "seatbid": [{"bid": bids}]} if bids else None


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Any]]:
    notice_url = os.environ.get("NOTICE_URL", "http://127.0.0.1:8000/feedback")
    async with AsyncClient() as shader:
        yield {"shader": shader, "notice_url": notice_url}


app = FastAPI(lifespan=lifespan)


@app.post("/bid/{exchange}")
async def bid(exchange: str, body: BidRequest, request: Request) -> Response:
    response = await respond(body, exchange, request.state.shader, request.state.notice_url)
    return JSONResponse(response) if response else Response(status_code=204)
