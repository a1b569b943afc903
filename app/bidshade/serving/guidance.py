"""What the ledger's findings mean for one exchange's next bids."""

from collections.abc import Sequence
from operator import mul

from bidshade.core.trials import NOT_PROBING, Guidance
from bidshade.ledger.ceiling import NEAR
from bidshade.ledger.evidence import Evidence, latest_findings


class Guide:
    def __init__(self, shards: int) -> None:
        self.by_shard = [Guidance()] * shards
        self.by_placement: dict[str, Guidance] = {}
        self._since: dict[int | str, int] = {}  # when a shard or a placement began probing

    def follow(self, parts: Sequence[Evidence | None]) -> None:
        """Take up each shard's evidence, and keep count of the probes that this process sent."""
        found = latest_findings(list(filter(None, parts)))
        earlier, self._since = self._since, {}

        def probing(key: int | str, since: int, credit: float, old: Guidance | None) -> Guidance:
            self._since[key] = since
            sent = old.probes if old and earlier.get(key) == since else 0.0
            return Guidance(found.reach, max(sent, -credit, 0.0))

        plain, by_shard, by_placement = Guidance(found.reach), [], {}
        for shard, part in enumerate(parts):
            guidance = plain
            if part and part.probing_since:
                guidance = probing(shard, part.probing_since, part.credit, self.by_shard[shard])
            elif part:
                for name, (since, _, credit) in part.probing.items():
                    by_placement[name] = probing(name, since, credit, self.by_placement.get(name))
                down, up = map(mul, found.audit_shares, part.prices_passed)
                near = NEAR * found.suspected
                guidance = Guidance(found.reach, NOT_PROBING, down, up, found.ceiling_share, near)
            by_shard.append(guidance)
        self.by_shard, self.by_placement = by_shard, by_placement

    def count_probe(self, placement: str, shard: int) -> None:
        """A probe counts when it is sent, since nothing may ever be heard of it."""
        by_placement, by_shard = self.by_placement, self.by_shard
        if own := by_placement.get(placement):
            by_placement[placement] = own._replace(probes=own.probes + 1)
        elif (whole := by_shard[shard]).probes != NOT_PROBING:
            by_shard[shard] = whole._replace(probes=whole.probes + 1)
