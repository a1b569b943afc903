"""The table that answers before anything is known, at any price scale."""

import numpy as np

from bidshade.core.packing import pack_tables
from bidshade.core.table import Table

MEDIAN_SHARE = 0.5  # of the value, for the market price
STEEPNESS = 2.0  # of the log-odds of winning, in log bid


def _starting_table() -> Table:
    shares = np.linspace(0.02, 0.98, 49)[None, None]
    rates = 1 / (1 + (MEDIAN_SHARE / shares) ** STEEPNESS)
    return pack_tables(shares, rates[:, :, None], rates * (1 - rates), tilts=1.0, jitter=8.0)[0]


STARTING_TABLE = _starting_table()
