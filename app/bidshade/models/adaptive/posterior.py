"""One placement's Gaussian posterior: its layout, its stored form and its linear algebra."""

from typing import Any

import numpy as np

from bidshade.core.arrays import Floats, Records
from bidshade.models.compiled import compiled

FORMAT = 2

# Every placement has these coefficients.
LEVEL, DRIFT, SLOPE, TIE, HIGH, LOW, FLOOR = range(7)
THIN = 7
# A busy one also has three blocks, which start at these indexes.
BENDS, SHAPES, STEPS = 7, 18, 32
BEND, SHAPE, STEP = THIN, THIN + BENDS, THIN + BENDS + SHAPES
BUSY = STEP + STEPS

MOST_REMOVED = 0.9  # of the precision along one direction, so that the covariance stays sound
ABSURD = 1e4  # for a coefficient
WINDOWS = 4  # of the shock detector
SIGHTINGS = 32  # exact prices that are counted at one time

_EVERY = [
    ("format", "<i8"),
    ("size", "<i8"),  # THIN or BUSY
    ("period", "<f8"),  # the number of the period that it has been rolled to
    ("time", "<f8"),  # of the latest bid learned from
    ("count", "<f8"),  # outcomes, discounted by kappa
    ("traffic", "<f8"),  # outcomes, discounted like the pool
    ("origin", "<f8"),  # subtracted from every log price and log value
    ("centre", "<f8"),  # the mean log value
    ("spread", "<f8"),  # and its standard deviation
    ("lift", "<f8"),  # the mean floor covariate
    ("lift_variance", "<f8"),
    ("ceiling", "<f8"),  # the share of the exchange's bids that reach an auction
    ("wins", "<f8"),  # recent ones
    ("late_wins", "<f8"),  # those that first came as losses
    ("volatility", "<f8"),  # variance of the log price's random walk, for each hour
    ("streak", "<f8"),  # 1 if the last batch was all wins, -1 if it was all losses
    ("surprise", "<f8", (WINDOWS, 3)),  # moving sums of score, its variance, and information
    ("prior", "<f8", 11),  # the prior that the posterior now holds; see `priors.py`
    ("shift", "<f8"),  # the mean of what features add to the log price; new in format 2
    ("shift_variance", "<f8"),
    ("shift_covariance", "<f8"),  # with the log value
    ("shift_doubt", "<f8"),  # the variance of a shift's error
    ("served_line", "<f8", 4),  # what its table was built from; see `renewal.py`
    ("served_size", "<f8"),
    ("served_ceiling", "<f8"),
    ("served_time", "<f8"),
    ("served_outcomes", "<f8"),  # since then
]
_BUSY_ONLY = [
    ("roughness", "<f8", 3),  # each block's prior variance for a unit of width
    ("variance", "<f8", BUSY),  # each block coefficient's own prior variance
    ("knots", "<f8", STEPS + 1),  # step k rises from knots[k] to knots[k + 1], in log price
    ("prices", "<f8", STEPS + 1),  # the knots as exact prices
    ("sharp", "<f8", STEPS),  # 1 where the whole step is at its upper knot
    ("usage", "<f8", STEPS),  # recent bids in each step
    ("sighted", "<f8", SIGHTINGS),  # reported prices that may be spikes
    ("sightings", "<f8", SIGHTINGS),
]
_GAUSSIAN = [("mean", "<f8", BUSY), ("covariance", "<f8", (BUSY, BUSY))]
POSTERIOR = np.dtype(_EVERY + _BUSY_ONLY + _GAUSSIAN, align=True)
Posterior = Any  # one POSTERIOR record, whose fields numba reads as attributes

_HEADS = np.dtype(_EVERY)
_THIN_HEAD = _HEADS.itemsize // 8
_BUSY_HEAD = np.dtype(_EVERY + _BUSY_ONLY).itemsize // 8
HEAD = np.dtype(_EVERY[:6])
_OLD_HEAD, _DROPPED_CELLS, _NEW_CELLS = 41, (9, 16), 12
_CACHE_LINE = 64  # bytes


def upgrade(state: bytes) -> bytes:
    """A state of format 1 in today's format. Any other is left as it is."""
    if state[:8] != (1).to_bytes(8, "little"):
        return state
    kept = [state[8 * at : 8 * at + 8] for at in range(1, _OLD_HEAD) if at not in _DROPPED_CELLS]
    head = [FORMAT.to_bytes(8, "little"), *kept, bytes(8 * _NEW_CELLS)]
    return b"".join(head) + state[8 * _OLD_HEAD :]


def workspace() -> Records:
    """One blank posterior. Its covariance begins a cache line, which makes updates faster."""
    spare = np.zeros(POSTERIOR.itemsize + _CACHE_LINE, np.uint8)
    start = -(spare.ctypes.data + POSTERIOR.itemsize) % _CACHE_LINE  # it is last, in whole lines
    return spare[start : start + POSTERIOR.itemsize].view(POSTERIOR)


def stored_cells(size: int) -> int:
    """The length of a state, in cells of 8 bytes."""
    return (_THIN_HEAD if size == THIN else _BUSY_HEAD) + size * (size + 3) // 2


def heads_and_means(states: Floats, size: int) -> tuple[Records, Floats]:
    """A view of the fields that all states have, and a copy of their first `THIN` coefficients."""
    rows, start = np.arange(THIN), _THIN_HEAD if size == THIN else _BUSY_HEAD
    return states[:, :_THIN_HEAD].view(_HEADS)[:, 0], states[:, start + rows * (rows + 3) // 2]


@compiled
def load(post: Posterior, cells: Floats, state: Floats) -> None:
    """Read a state: the head, the mean and the covariance's lower half. `cells` views `post`."""
    for at in range(_THIN_HEAD):
        cells[at] = state[at]
    at = _THIN_HEAD if post.size == THIN else _BUSY_HEAD
    for extra in range(_THIN_HEAD, at):
        cells[extra] = state[extra]
    for row in range(post.size):
        post.mean[row] = state[at]
        for column in range(row + 1):
            post.covariance[row, column] = post.covariance[column, row] = state[at + 1 + column]
        at += row + 2


@compiled
def save(post: Posterior, cells: Floats, state: Floats) -> None:
    at = _THIN_HEAD if post.size == THIN else _BUSY_HEAD
    for cell in range(at):
        state[cell] = cells[cell]
    for row in range(post.size):
        state[at] = post.mean[row]
        for column in range(row + 1):
            state[at + 1 + column] = post.covariance[row, column]
        at += row + 2


@compiled
def is_sound(post: Posterior) -> bool:
    """False once contradictory outcomes or rounding have left nothing worth building on."""
    sound = True
    for at in range(post.size):
        sound &= abs(post.mean[at]) < ABSURD and 0 <= post.covariance[at, at] < ABSURD**2
    return sound


@compiled
def project(post: Posterior, gradient: Floats, gain: Floats) -> float:
    """The variance of `gradient . coefficients`. Fills `gain` with covariance times gradient."""
    for at in range(post.size):
        gain[at] = 0.0
    return project_change(post, gradient, gradient, gain)


@compiled
def project_change(post: Posterior, gradient: Floats, change: Floats, gain: Floats) -> float:
    """`project`, given the `gain` of `gradient - change`. Where `change` is 0 it costs nothing."""
    size = post.size
    for row in range(size):
        weight = change[row]
        if weight != 0:
            for at in range(size):
                gain[at] += weight * post.covariance[row, at]
    variance = 0.0
    for at in range(size):
        variance += gain[at] * gradient[at]
    return variance


@compiled
def correct(post: Posterior, gain: Floats, move: float, shrink: float) -> None:
    """Equation 4: the mean moves along `gain`, and the covariance loses its square."""
    size = post.size
    for row in range(size):
        post.mean[row] += move * gain[row]
    if shrink != 0:
        for row in range(size):
            weight = shrink * gain[row]
            for at in range(size):
                post.covariance[row, at] -= weight * gain[at]


@compiled
def absorb(post: Posterior, gradient: Floats, target: float, precision: float) -> None:
    """Multiply in the belief `gradient . coefficients = target`; negative precision removes it."""
    gain = np.empty(post.size)
    variance = project(post, gradient, gain)
    error = target
    for at in range(post.size):
        error -= gradient[at] * post.mean[at]
    if precision * variance < -MOST_REMOVED:
        precision = -MOST_REMOVED / variance
    shrink = precision / (1 + precision * variance)
    correct(post, gain, shrink * error, shrink)


@compiled
def absorb_one(post: Posterior, index: int, target: float, precision: float) -> None:
    gradient = np.zeros(post.size)
    gradient[index] = 1.0
    absorb(post, gradient, target, precision)
