import random

import numpy as np

from bidshade.offline.table_array import PRIOR, TableArray


def test_each_placement_finds_its_latest_table_or_the_prior_and_room_is_used_again():
    pick, tables, expected = random.Random(0), TableArray(), {PRIOR: b"prior"}
    tables.put(PRIOR, b"prior")
    for _ in range(2000):
        placement = pick.randrange(PRIOR, 8)
        if placement != PRIOR and pick.random() < 0.2:
            tables.remove(placement)
            expected.pop(placement, None)
        else:
            expected[placement] = pick.randbytes(pick.choice([8, 16, 40]))
            tables.put(placement, expected[placement])
        found = [tables.buffer[start:stop] for start, stop in tables.spans(np.arange(10))]
        assert found == [expected.get(at, expected[PRIOR]) for at in range(10)]
    assert len(tables.buffer) <= 9 * (8 + 16 + 40) + 5
