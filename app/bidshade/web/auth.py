from collections.abc import Iterable
from hmac import compare_digest


def bears(headers: Iterable[tuple[bytes, bytes]], key: bytes) -> bool:
    """Whether the request has `Authorization: Bearer` with this key."""
    for name, value in headers:
        if name == b"authorization":
            return value[:7].lower() == b"bearer " and compare_digest(value[7:].lstrip(), key)
    return False
