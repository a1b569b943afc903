"""The `Learner` interface over the compiled model."""

import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from statistics import NormalDist

import numpy as np

from bidshade.core.arrays import Bools, Floats, Ints, Records
from bidshade.core.learner import HONEST, NEW_TABLE, UNCHANGED, Feedback, Update
from bidshade.core.options import LearnerOptions
from bidshade.core.table import BY_LEVEL, LEVELS, SHIFTED, Table
from bidshade.errors import NewerFormat
from bidshade.models.adaptive import bands, sequence, tables
from bidshade.models.adaptive.fit import fit
from bidshade.models.adaptive.pool import (
    FIRST_SPREAD,
    LOG_SLOPE,
    POOL_SIZE,
    PRICE,
    TRAFFIC,
    VALUE_VARIANCE,
    population,
    usual_price,
)
from bidshade.models.adaptive.posterior import (
    BUSY,
    FORMAT,
    HEAD,
    THIN,
    heads_and_means,
    stored_cells,
    upgrade,
    workspace,
)
from bidshade.models.adaptive.renewal import renew
from bidshade.models.compiled import pack_tables

HOURLY_KAPPA = 0.98
HOURLY_POOL_DISCOUNT = 0.9
BUSY_COUNT = 200  # outcomes that earn the rich model,
BUSY_SHARE = 1 / 4000  # if they are also this share of the exchange's traffic
PRIOR_COUNT = 50  # outcomes before the pool answers for unseen placements
LEAST_SHIFT = 0.12  # a deviation of shifts that makes a busy placement's table go by level
CHUNK = 512  # placements at a time, which keeps the arrays in the processor's cache
_PRIOR_PROBITS = np.append(-9, np.linspace(-3, 3.5, 63))[None, None]
_PRIOR_RATES = np.vectorize(NormalDist().cdf)(_PRIOR_PROBITS)


class Adaptive:
    name = "adaptive"
    pool_size = POOL_SIZE

    def __init__(self, options: LearnerOptions, threads: int = 1) -> None:
        self._threads = threads
        self._map = ThreadPoolExecutor(threads).map if threads > 1 else map
        self.period = options.period
        self.kappa = options.kappa or HOURLY_KAPPA ** (self.period / 3600)
        self.pool_discount: float = HOURLY_POOL_DISCOUNT ** (self.period / 3600)

    def update(
        self,
        states: Sequence[bytes | None],
        outcomes: Records,
        pool: Floats,
        now: float,
        feedback: Feedback = HONEST,
        needs: Ints | None = None,
    ) -> Update:
        needs = np.full(len(states), NEW_TABLE) if needs is None else needs
        old, offsets, heads = _decode(states)
        outcomes = np.require(outcomes, requirements=["C", "W"])
        bounds = np.searchsorted(outcomes["placement"], np.arange(len(states) + 1))
        spans = np.stack([offsets[:-1], offsets[1:], bounds[:-1], bounds[1:]], axis=1)
        kinds = sequence.classify(outcomes)
        order = sequence.shuffle(outcomes, kinds, bounds[1:])
        known = (spans[:, 0] < spans[:, 1]) | (spans[:, 2] < spans[:, 3])
        changing = (spans[:, 2] < spans[:, 3]) | (heads["period"] < now // self.period)
        busy = np.where(changing, _earns_rich_model(heads, pool[TRAFFIC]), heads["size"] == BUSY)
        clock = np.array([now, self.period, self.kappa, self.pool_discount])
        traits, feedback = population(pool), Feedback(*map(float, feedback))
        given = old, outcomes, kinds, order, traits, feedback, clock
        counts, readings = np.diff(bounds), np.zeros((len(outcomes), 2))
        # Kept apart until the end, so that the sum does not depend on the number of threads.
        pooled = np.zeros((len(states), POOL_SIZE))
        update = Update([b""] * len(states), [None] * len(states), np.zeros(POOL_SIZE), readings)

        def update_chunk(chunk: Ints) -> None:
            work, size = workspace(), BUSY if busy[chunk[0]] else THIN
            new, sums = np.empty((len(chunk), stored_cells(size))), pooled[chunk]
            fit(work, work.view(np.float64), *given, spans[chunk], size, new, sums, readings)
            _require_finite(new, sums)
            pooled[chunk], due = sums, renew(new, size, counts[chunk], needs[chunk])
            for row, state in zip(chunk.tolist(), new, strict=True):
                update.states[row], update.tables[row] = state.tobytes(), UNCHANGED
            for row, table in _tables_by_layout(work, new[due], chunk[due], size):
                update.tables[row] = table

        chunks = *_chunks(busy, counts, self._threads), *_chunks(known & ~busy, counts, 1)
        list(self._map(update_chunk, chunks))
        _require_finite(readings)
        pooled.sum(axis=0, out=update.pooled)
        return update

    def read_pool(self, stored: bytes) -> Floats:
        pool = np.frombuffer(stored)
        if len(pool) == POOL_SIZE:
            return pool
        return np.append(pool[:VALUE_VARIANCE], [FIRST_SPREAD**2 * pool[-1], pool[-1]])  # format 1

    def prior(self, pool: Floats, feedback: Feedback = HONEST) -> Table | None:
        if pool[TRAFFIC] < PRIOR_COUNT:
            return None
        return _prior_table(population(pool), feedback.ceiling)


def _prior_table(traits: Floats, top: float) -> Table:
    """The population's predictive distribution of the price, given one impression's value."""
    mean, _, reference, deviation, _ = traits.T
    tie = 1 + usual_price(traits, reference[PRICE] + 1, 1.0) - mean[PRICE]
    slope, tie = np.exp(mean[LOG_SLOPE]), min(max(tie, 0.0), 1.0)
    spread = np.sqrt(slope**-2 + deviation[PRICE] ** 2)
    prices = np.exp(reference[PRICE] + mean[PRICE] + spread * _PRIOR_PROBITS)
    rates = _PRIOR_RATES * top
    doubt = np.sqrt(rates * (1 - rates)) * deviation[PRICE] / spread
    anchor = np.exp(reference[PRICE])
    return pack_tables(
        prices, rates[:, :, None], doubt, anchors=anchor, tilts=tie, layouts=SHIFTED
    )[0]


def _decode(states: Sequence[bytes | None]) -> tuple[Floats, Ints, Records]:
    """All states' cells end to end, where each begins, and their heads (zero for a new one)."""
    present = [upgrade(state) if state else b"" for state in states]
    lengths = np.fromiter(map(len, present), np.int64, len(present))
    sizes = np.select([lengths == 8 * stored_cells(size) for size in (THIN, BUSY)], [THIN, BUSY])
    offsets = np.append(0, lengths.cumsum()) // 8
    heads = np.zeros(len(present), HEAD)
    if not lengths[sizes == 0].any():
        cells = np.frombuffer(bytearray().join(present))
        width = HEAD.itemsize // 8
        head_cells = heads.view(np.float64).reshape(len(heads), width)
        head_cells[sizes > 0] = cells[offsets[:-1][sizes > 0, None] + np.arange(width)]
        sound = (heads["size"] == sizes) & (heads["format"] == FORMAT * (sizes > 0))
        if sound.all() and np.isfinite(cells).all():
            return cells, offsets, heads
    if any(FORMAT < int.from_bytes(state[:8], "little") < 256 for state in present):
        raise NewerFormat("a placement's state was written by a later release of bidshade")
    raise ValueError("a placement's state is corrupt")


def _chunks(chosen: Bools, outcomes: Ints, fewest: int) -> list[Ints]:
    """The chosen rows, dealt out so that each chunk has about as many outcomes."""
    rows = np.flatnonzero(chosen)
    rows = rows[np.argsort(-outcomes[rows])]
    count = max(-(-len(rows) // CHUNK), min(fewest, len(rows)))
    return [rows[first::count] for first in range(count)]


def _earns_rich_model(heads: Records, all_traffic: float) -> Bools:
    need = np.where(heads["size"] == BUSY, 0.5, 1.0)
    busy: Bools = heads["count"] >= need * BUSY_COUNT
    return busy & (heads["traffic"] >= need * BUSY_SHARE * all_traffic)


def _tables_by_layout(
    work: Records, states: Floats, rows: Ints, size: int
) -> Iterator[tuple[int, Table]]:
    shifts = heads_and_means(states, size)[0]["shift_variance"]
    by_level = (shifts > LEAST_SHIFT**2) & (size == BUSY)
    for layout, alike in ((SHIFTED, ~by_level), (BY_LEVEL, by_level)):
        if alike.any():
            made = _tables(work, states[alike], size, layout)
            yield from zip(rows[alike].tolist(), made, strict=True)


def _tables(work: Records, states: Floats, size: int, layout: int) -> list[Table]:
    count = len(states)
    shape = bands.THIN_SHAPE if size == THIN else bands.BUSY_SHAPE
    each, rows, points = bands.LEVEL_SHAPE if layout == BY_LEVEL else shape
    noise = np.zeros((1, 1, 1))
    if size == BUSY:
        generators = (np.random.default_rng(zlib.crc32(state)) for state in states)
        noise = np.stack([rng.standard_normal((each, BUSY)) for rng in generators])
    prices, deviations = np.empty((2, count, each, points))
    rates, spans = np.empty((count, each, rows, points)), np.empty((count, each, 3))
    whole, levels = np.empty((count, 4)), np.empty((count, (2 + LEVELS) * (layout == BY_LEVEL)))
    made = prices, rates, deviations, spans, whole, levels
    tables.tabulate(work, work.view(np.float64), states, noise, *made)
    _require_finite(*made)
    return pack_tables(
        prices,
        rates,
        deviations,
        edges=spans[:, 1:, 0],
        anchors=spans[..., 1],
        tilts=spans[..., 2],
        jitter=whole[:, 0],
        floor_units=whole[:, 1],
        floor_ties=whole[:, 2],
        layouts=whole[:, 3],
        levels=levels,
    )


def _require_finite(*arrays: Floats) -> None:
    if not all(np.isfinite(array).all() for array in arrays):
        raise ValueError("a placement's fit failed")
