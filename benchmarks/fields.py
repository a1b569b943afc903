"""Impressions with every field that a DSP sends, in a market whose prices follow their features."""

import numpy as np

CATEGORIES = {"country": 50, "region": 12, "browser": 8, "device": 5, "consent": 2}
CAMPAIGNS = 2000
ROUNDS, BIDS_A_ROUND = 8, 5000


def every_field(traffic, count):
    """The impressions, and their prices."""
    rng, asks, prices = traffic.rng, [], []
    codes = np.column_stack([(rng.zipf(1.5, count) - 1) % size for size in CATEGORIES.values()])
    lifts = np.exp(0.25 * np.cos(2.0 * codes + np.arange(len(CATEGORIES))).sum(axis=1))
    campaigns, floor_shares = rng.integers(CAMPAIGNS, size=count), rng.uniform(0, 0.3, count)
    columns = (column.tolist() for column in (codes, lifts, campaigns, floor_shares))
    for (name, value, price), row, lift, campaign, share in zip(
        traffic.draw(count), *columns, strict=True
    ):
        asks.append(
            {
                "placement": name,
                "value": value,
                "exchange": "default",
                "floor": round(share * value, 2),
                "tick": 0.01,
                "multiplier": 1 - campaign % 5 / 10,
                "features": dict(zip(CATEGORIES, (f"k{code}" for code in row), strict=True)),
                "labels": {"advertiser": f"brand-{campaign // 8}", "campaign": str(campaign)},
            }
        )
        prices.append(price * lift)
    return asks, prices


def teach_features(rig, service):
    """So that there are effects to look up. A learner must be running."""
    for _ in range(ROUNDS):
        asks, prices = every_field(rig.traffic, BIDS_A_ROUND)
        answers = zip(service.shade(asks), prices, strict=True)
        service.feedback(
            [
                {"ticket": answer["ticket"], "won": answer["bid"] >= price}
                for answer, price in answers
                if answer["ticket"]
            ]
        )
        rig.settle()
