"""The Python client. It answers by a deadline whatever the service does."""

from bidshade.client.clients import AsyncClient, Client
from bidshade.client.stats import Stats
from bidshade.core.schemas import (
    Action,
    Answer,
    BadInput,
    Impression,
    Notice,
    Refusal,
    ShadowAnswer,
)

__all__ = [
    "Action",
    "Answer",
    "AsyncClient",
    "BadInput",
    "Client",
    "Impression",
    "Notice",
    "Refusal",
    "ShadowAnswer",
    "Stats",
]
