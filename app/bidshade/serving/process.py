"""Puts together the parts of a serving process, less its HTTP."""

from bidshade.serving.bidding import Bidding
from bidshade.serving.intake import Intake
from bidshade.serving.keyring import Keyring
from bidshade.serving.log_writer import LogWriter
from bidshade.serving.store_sync import StoreSync
from bidshade.serving.store_view import StoreView
from bidshade.settings import Settings
from bidshade.state.saved_controls import SavedControls
from bidshade.store.base import Store


class ServingProcess:
    """Only what builds an application takes the whole. Other modules take the parts they need."""

    def __init__(
        self, store: Store, settings: Settings, saved: SavedControls | None = None
    ) -> None:
        self.view = StoreView(store, settings, saved.load() if saved else None)
        self.keyring = Keyring(store, settings)
        self.bidding = Bidding(self.view, self.keyring.sealer)
        self.shader = self.bidding.shader
        self.log_writer = LogWriter(store, settings.shards, self.view.clock)
        self.intake = Intake(self.view, self.keyring, self.log_writer, self.shader.count)
        self.sync = StoreSync(self.view, self.bidding, self.keyring, self.log_writer, saved)

    def start(self) -> None:
        # Imported late, so that commands which only ask a server need not load the compiler.
        from bidshade.serving.compiled_decision import compile_aside

        compile_aside(self.shader.decide_with)
        self.sync.start()
