"""The whole service in one thread, on a manual clock: for simulations and tests."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from bidshade.core.schemas import Action, Answer, Impression, Notice
from bidshade.learner.worker import Worker
from bidshade.serving.compiled_decision import compiled_decide
from bidshade.serving.process import ServingProcess
from bidshade.settings import Settings, load_settings
from bidshade.state.shared import edit_shared
from bidshade.store.sqlite import SqliteStore


class LocalService:
    """The served code, less HTTP. Keywords are settings; the environment's are not read."""

    def __init__(self, **settings: Any) -> None:
        defaults: dict[str, Any] = {
            name: field.default for name, field in Settings.model_fields.items()
        }
        defaults.update(clock="manual", shards=1)
        self.settings = load_settings(**defaults | settings)
        self._folder = TemporaryDirectory()
        self.store = SqliteStore(Path(self._folder.name), durable=False)
        self.serving = ServingProcess(self.store, self.settings)
        self.worker = Worker(self.store, self.settings)
        self.serving.shader.decide_with(compiled_decide())
        self.serving.sync.refresh()

    @property
    def now(self) -> float:
        return self.serving.view.clock()

    def shade(self, impressions: Iterable[Impression]) -> list[Answer]:
        shade, now = self.serving.shader.shade, int(self.now)
        return [shade(impression, now) for impression in impressions]

    def feedback(self, notices: Iterable[Notice]) -> None:
        """Raises `BadInput` for a notice that the service would reject."""
        self.serving.intake.store_now(self.serving.intake.reader.notice, notices)

    def actions(self, actions: Iterable[Action]) -> None:
        self.serving.intake.store_now(self.serving.intake.reader.action, actions)

    def advance(self, seconds: float = 0) -> None:
        """Apply what has come, move the clock, do what is then due, and load the new tables."""
        self.serving.sync.flush()
        self._work()
        if seconds:
            later = self.now + seconds
            edit_shared(self.store, lambda shared: setattr(shared, "manual_time", later))
            self._work()
        self.serving.sync.refresh()

    def close(self) -> None:
        self.store.close()
        self._folder.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _work(self) -> None:
        while self.worker.cycle():
            pass
