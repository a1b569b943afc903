"""Seals a ticket's 32 bytes into 64 URL-safe characters, encrypted and authenticated."""

from collections.abc import Sequence
from hashlib import sha256

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from pybase64 import b64decode, b64encode_as_string

TICKET_LENGTH = 64
_URL_SAFE = b"-_"


class Sealer:
    """The first secret seals and all of them open."""

    def __init__(self, secrets: Sequence[str]) -> None:
        self.use(secrets)

    def use(self, secrets: Sequence[str]) -> None:
        self._ciphers = [AESSIV(sha256(secret.encode()).digest()) for secret in secrets]
        self._encrypt = self._ciphers[0].encrypt

    def seal(self, contents: bytes) -> str:
        encrypt = self._encrypt  # quicker than calling it as if it were a method
        return b64encode_as_string(encrypt(contents, None), _URL_SAFE)

    def open(self, ticket: str) -> bytes | None:
        """The contents, or None unless one of these secrets sealed exactly this text."""
        if len(ticket) != TICKET_LENGTH or "+" in ticket or "/" in ticket:
            return None
        try:
            sealed = b64decode(ticket, _URL_SAFE, validate=True)
        except ValueError:
            return None
        for cipher in self._ciphers:
            try:
                return cipher.decrypt(sealed, None)
            except InvalidTag:
                continue
        return None
