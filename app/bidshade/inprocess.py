"""A shader inside a Python bidder: the service's tables, tickets and code, with no network hop."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn, Self, TypedDict, Unpack
from weakref import WeakSet

from bidshade.core.effects import Features
from bidshade.core.schemas import Answer, Impression, Notice
from bidshade.serving.parsing import Parser
from bidshade.serving.process import ServingProcess
from bidshade.settings import load_settings
from bidshade.state.saved_controls import SavedControls
from bidshade.state.shared import store_of


class Particulars(TypedDict, total=False):
    """The optional fields of `Impression`."""

    floor: float | None
    exchange: str | int | None
    tick: float | None
    at: int | None
    max_shade: float | None
    own_bid: float | None
    key: str | int | None
    multiplier: float | None
    features: Features | None
    labels: Features | None


class InProcessShader:
    """Joins a service's store as one more replica. Any thread may call it.

    Keywords are settings, on top of the `BIDSHADE_*` variables. A learner must run elsewhere, as
    part of `bidshade serve` or as `bidshade learn`.
    """

    def __init__(self, **settings: Any) -> None:
        loaded = load_settings(**settings)
        self.serving = ServingProcess(store_of(loaded), loaded, SavedControls(loaded))
        self._shade, self._clock = self.serving.shader.shade, self.serving.view.clock
        self._impression, self._notice = Parser(Impression).item, Parser(Notice).item
        self.serving.start()
        _open.add(self)

    @property
    def ready(self) -> bool:
        """Whether the controls are known, from the store or a saved copy. Once true, it stays."""
        return self.serving.bidding.ready

    def shade(self, placement: str | int, value: float, **more: Unpack[Particulars]) -> Answer:
        """As `POST /shade`, from memory alone.

        Raises `BadInput`, which names the field, or `StoreError` until it is `ready`.
        """
        ask = self._impression({"placement": placement, "value": value, **more})
        return self._shade(ask, int(self._clock()))

    def feedback(self, notices: Iterable[Mapping[str, object]]) -> None:
        """As `POST /feedback`. It blocks until all are stored, or raises with none acknowledged.

        Raises `BadInput`, or `StoreError`, after which it is safe to send the same notices again.
        """
        self.serving.intake.store_now(self.serving.intake.reader.notice, map(self._notice, notices))

    def close(self) -> None:
        """Flushes the last bids."""
        if self in _open:
            _open.discard(self)
            self._shade = _refuse
            self.serving.sync.stop()
            self.serving.view.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _refuse(*_: object, **__: object) -> NoReturn:
    raise RuntimeError("this shader is closed, or was made before a fork; make a new one")


def _disown() -> None:
    """A forked copy has no threads to flush its bids, and would repeat its parent's serials."""
    for shader in _open:
        shader._shade = _refuse
    _open.clear()


_open: WeakSet[InProcessShader] = WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)
