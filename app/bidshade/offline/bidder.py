"""The service's decision, evidence and training for one exchange, with no store and no tickets."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from bidshade.core.arrays import Bools, Floats, Ints, Records
from bidshade.core.controls import NO_RULE, Rules
from bidshade.core.effects import NO_SHIFTS, Features, Shifter
from bidshade.core.learner import Learner
from bidshade.core.prior import STARTING_TABLE
from bidshade.core.records import BID
from bidshade.core.store_keys import table_space
from bidshade.core.trials import USUAL
from bidshade.learner.posteriors import Posteriors
from bidshade.learner.train import Trainer
from bidshade.ledger.placement_counts import Placements
from bidshade.ledger.price_trust import PriceCheck
from bidshade.models.effects.model import Model, Readings
from bidshade.offline.table_array import PRIOR, TableArray
from bidshade.serving.compiled_decision import compiled_decide_each
from bidshade.serving.guidance import Guide
from bidshade.state.summary import ExchangeSummary, Summaries
from bidshade.state.tables import decode_table
from bidshade.state.transaction import Transaction
from bidshade.store.base import Store

_EXCHANGE = 1
_NO_STORE = cast(Store, None)


class _InMemory(Transaction):
    """Never committed, so it holds all that was ever written."""

    def _fetch(self, space: str, keys: Sequence[bytes]) -> list[bytes | None]:
        return [None] * len(keys)


class _LearnedAtOnce:
    """Stands in for the way of readings to an exchange's home shard, and of effects back."""

    def __init__(self) -> None:
        self.forget(_EXCHANGE)

    def forget(self, _: int) -> None:
        self._model, self.shifter = Model(), NO_SHIFTS

    def send(
        self, _: int, numbers: Floats, placements: list[str], features: Sequence[Features]
    ) -> None:
        time, *columns = numbers.T
        self._model.learn(Readings(float(time.max()), placements, features, *columns))
        self.shifter = Shifter(self._model.effects())


class OfflineBidder:
    """Placements are integers from 0 up."""

    def __init__(self, learner: Learner, seed: int = 0) -> None:
        self._learner, self._rng = learner, np.random.default_rng(seed)
        self._memory, self._summary = _InMemory(_NO_STORE, 0), ExchangeSummary()
        summaries = Summaries(_NO_STORE, 1)
        summaries.all[0].exchanges[_EXCHANGE] = self._summary
        self._posteriors = Posteriors(self._memory)
        effects = self._effects = _LearnedAtOnce()
        self._trainer = Trainer(
            self._posteriors, [learner], summaries, Rules([]), lambda _: effects.shifter, effects
        )
        self._guide, self._prices = Guide(1), PriceCheck()
        self._tables = TableArray()
        self._period: int | None = None

    def shifts(self, placement: Ints, features: Sequence[Features]) -> Floats:
        """What its features add to each log price. `features` has a map for each, or none."""
        shifter = self._effects.shifter
        if not features:
            return np.full(len(placement), shifter.featureless)
        return np.fromiter(map(shifter.shift, map(str, placement.tolist()), features), np.float64)

    def bid(
        self, placement: Ints, value: Floats, floor: Floats, shift: Floats | None = None
    ) -> tuple[Floats, Records]:
        """Each impression's bid, or NaN for none, and its `BID` record without the ticket."""
        self._tables.put(PRIOR, self._summary.priors.get(self._learner.name) or STARTING_TABLE)
        luck, shifts = (
            self._rng.random(len(value)),
            np.zeros(len(value)) if shift is None else shift,
        )
        decisions = np.empty((len(value), 4))
        compiled_decide_each()(
            np.column_stack([value, floor, luck, shifts]),
            np.frombuffer(self._tables.buffer, np.uint8),
            self._tables.spans(placement),
            NO_RULE,
            self._guide.by_shard[0],
            decisions,
        )
        bids, *rest = decisions.T
        records = np.zeros(len(bids), BID)
        records["win_rate"], records["kind"], records["advised"] = rest
        return np.where(bids > 0, bids, np.nan), records

    def weigh(self, records: Records, outcomes: Records, own: bool, now: float) -> None:
        """Add to the ledger's evidence, which guides later bids, and drop distrusted prices.

        Unless the outcomes are of the bidder's `own` bids, they tell only how high bids may go.
        """
        evidence, believed = self._summary.evidence, np.full(len(outcomes), own)
        if not own:
            records["kind"] = USUAL
        evidence.add([evidence], records, outcomes, believed, now)
        if own and (outcomes["price"] >= 0).any():
            evidence.drop_distrusted(self._prices.judge(outcomes, believed), outcomes, now)
        self._guide.follow([evidence])

    def learn(self, outcomes: Records, now: float, features: Sequence[Features] = ()) -> None:
        """`OUTCOME` records that hold real placements. Each is rolled as it is taught."""
        order = np.lexsort((outcomes["time"], outcomes["placement"]))
        outcomes = outcomes.take(order)
        features = features and [features[at] for at in order.tolist()]
        ids, outcomes["placement"] = np.unique(outcomes["placement"], return_inverse=True)
        names = {placement: str(placement) for placement in ids.tolist()}
        taught = Placements(self._memory, _EXCHANGE, ids.astype("<u8"), names, _admit_all, now)
        self._trainer.train(_EXCHANGE, self._summary, taught, outcomes, features, now)
        for _, name in self._posteriors.changes[self._learner.name].removed:
            self._tables.remove(int(name))
        self._posteriors.changes.clear()
        space = table_space(self._learner.name)
        for placement, record in zip(names, self._memory.get(space, taught.keys), strict=True):
            if record:
                self._tables.put(placement, decode_table(record)[2])
        self._memory.drop(space)
        period = int(now // self._learner.period)
        if self._period is not None and period > self._period:
            self._trainer.discount_pools(self._summary, period - self._period)
        self._period = period


def _admit_all(_: object, new: Bools) -> Bools:
    return new
