"""The combinations of labels that bids have had lately."""

from collections import defaultdict
from functools import partial

from bidshade.core.labels import Labels, decode_labels
from bidshade.operations.pauses import SLICE, pause
from bidshade.state.savings import Snapshot, read_consistently, read_names
from bidshade.store.base import Store


class LabelsInUse:
    """Today and yesterday, in UTC."""

    def __init__(self, store: Store, shards: int, now: float) -> None:
        self._having: dict[tuple[str, str], set[int]] = defaultdict(set)
        found = read_consistently(store, shards, partial(_read, int(now // 86_400)))
        for number, encoded in enumerate(found.values()):
            for pair in decode_labels(encoded).items():
                self._having[pair].add(number)
            if number % SLICE == 0:
                pause()

    def has(self, labels: Labels) -> bool:
        """Whether some bid had them all."""
        return bool(set.intersection(*(self._having.get(pair, set()) for pair in labels.items())))

    def names(self) -> set[str]:
        return {name for name, _ in self._having}

    def values(self, name: str) -> set[str]:
        return {value for own, value in self._having if own == name}


def _read(today: int, snapshot: Snapshot) -> dict[int, bytes]:
    found = read_names(snapshot.home, today - 1).labels | read_names(snapshot.home, today).labels
    for run in snapshot.runs():
        found |= run.names().labels
        pause()
    return found
