"""Short names for the array types, and the joining of records."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Ids = NDArray[np.uint64]
Records = NDArray[np.void]


def joined(parts: Sequence[Records]) -> Records:
    """End to end. As bytes, since numpy would copy field by field, several times as slowly."""
    whole = np.dtype((np.void, parts[0].itemsize))
    return np.concatenate([part.view(whole) for part in parts]).view(parts[0].dtype)
