"""Seeded auction logs of each kind, with their true prices."""

import numpy as np
import polars as pl

from bidshade.offline.logs import LogOptions, read_logs

START = 1_709_251_200  # 1 March 2024


def market(rows=3000, placements=3, seed=0):
    """Every auction with its price, a second apart."""
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "time": START + np.arange(rows),
            "placement": [f"site-{at}" for at in rng.integers(placements, size=rows)],
            "value": rng.uniform(2, 6, rows).round(4),
            "floor": rng.choice([0, 0, 0.3], rows),
            "price": (0.3 + rng.lognormal(0, 0.6, rows)).round(4),
        }
    )


def first_price(auctions, priced_wins=False, priced_losses=False, seed=1):
    """What a bidder who shades at random would have logged of that market."""
    shares = np.random.default_rng(seed).uniform(0.2, 0.7, auctions.height)
    bid = (pl.col("value") * shares).round(4)
    won = bid >= pl.col("price")
    told = pl.when(won).then(priced_wins).otherwise(priced_losses)
    return auctions.with_columns(bid=bid, won=won, price=pl.when(told).then("price"))


def saved(path, content):
    if isinstance(content, pl.DataFrame):
        content.write_csv(path)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read_all(*paths, **options):
    """The closed log, and all its auctions."""
    with read_logs(paths, LogOptions(**options)) as log:
        return log, np.concatenate(list(log.batches()))
