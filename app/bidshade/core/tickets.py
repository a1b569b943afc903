"""Seals a ticket's 32 bytes into 64 URL-safe characters, encrypted and authenticated."""

from binascii import a2b_base64, b2a_base64
from collections.abc import Sequence
from hashlib import sha256

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

TICKET_LENGTH = 64
_SWAP = bytes.maketrans(b"+/-_", b"-_+/")  # both ways, so each ticket has one spelling


class Sealer:
    """The first secret seals and all of them open."""

    def __init__(self, secrets: Sequence[str]) -> None:
        self.use(secrets)

    def use(self, secrets: Sequence[str]) -> None:
        self._ciphers = [AESSIV(sha256(secret.encode()).digest()) for secret in secrets]
        self._encrypt = self._ciphers[0].encrypt

    def seal(self, contents: bytes) -> str:
        return b2a_base64(self._encrypt(contents, None), newline=False).translate(_SWAP).decode()

    def open(self, ticket: str) -> bytes | None:
        """The contents, or None unless one of these secrets sealed exactly this text."""
        if len(ticket) != TICKET_LENGTH:
            return None
        try:
            sealed = a2b_base64(ticket.encode().translate(_SWAP), strict_mode=True)
        except ValueError:
            return None
        for cipher in self._ciphers:
            try:
                return cipher.decrypt(sealed, None)
            except InvalidTag:
                continue
        return None
