"""/ui: the read-only page. These files hold no data; the browser fetches that from /admin."""

from importlib.resources import files

from fastapi import APIRouter, HTTPException, Response

router = APIRouter(include_in_schema=False)
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_FILES = {file.name: file.read_bytes() for file in (files(__package__) / "ui").iterdir()}
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",
}


@router.get("/ui")
async def page() -> Response:
    return await part("index.html")


@router.get("/ui/{name}")
async def part(name: str) -> Response:
    if name not in _FILES:
        raise HTTPException(404, "Not Found")
    return Response(_FILES[name], headers=_HEADERS, media_type=_TYPES[name.rpartition(".")[2]])
