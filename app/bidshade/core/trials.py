"""Bids that test what an exchange has told us: probes and audits. docs/feedback.md explains."""

import math
from typing import NamedTuple

# What kind of bid a record is of. An audit's control is left as it was, for comparison.
USUAL, HELD, PROBE, CEILING_PROBE, AUDIT_DOWN, AUDIT_UP, CONTROL_DOWN, CONTROL_UP = range(8)
CONTROLS_AN_AUDIT = 4
NARROWEST_STEP, WIDEST_STEP = 1 / 32, 1 / 2
FIRST_PROBE_SHARE, PROBES_TO_HALVE_IT = 0.15, 10
LEAST_MARGIN = 0.02  # of the way from the usual bid to the highest, which a probe leaves
CEILING_MARGIN = 0.2  # the same, for a probe of a ceiling
NOT_PROBING = -1.0


class Guidance(NamedTuple):
    """What an exchange's feedback so far means for some of its bids."""

    reach: float = math.inf
    probes: float = NOT_PROBING  # sent with no usual win since
    audit_down: float = 0.0  # shares of bids
    audit_up: float = 0.0
    ceiling_share: float = 0.0  # of the bids whose win rate is at least
    near_ceiling: float = 1.0


def trial_share(guidance: Guidance) -> float:
    """Of all kinds, controls too."""
    if guidance.probes != NOT_PROBING:
        return probe_share(guidance.probes)
    audits = guidance.audit_down + guidance.audit_up
    return guidance.ceiling_share + (1 + CONTROLS_AN_AUDIT) * audits


def probe_share(probes: float) -> float:
    """It falls so that n bids have at most √(3n) probes among them."""
    return FIRST_PROBE_SHARE / (1 + probes / PROBES_TO_HALVE_IT)


def audit_step(value: float, bid: float) -> float:
    """A share of the bid: about half the margin, which near the best bid halves the win rate."""
    wanted = min(max((value - bid) / (2 * bid), NARROWEST_STEP), WIDEST_STEP)
    return math.pow(2.0, round(math.log2(wanted)))


def trial(
    guidance: Guidance,
    bid: float,
    win_rate: float,
    value: float,
    lowest: float,
    highest: float,
    luck: float,
) -> tuple[float, int]:
    """The price and kind of a trial in place of `bid`, for `luck` below the trial share."""
    if guidance.probes != NOT_PROBING:
        left = LEAST_MARGIN + (1 - LEAST_MARGIN) * (luck / trial_share(guidance)) ** 2
        return highest - left * (highest - bid), PROBE
    if luck < guidance.ceiling_share:
        if win_rate < guidance.near_ceiling:
            return bid, USUAL
        return highest - CEILING_MARGIN * (highest - bid), CEILING_PROBE
    luck = (luck - guidance.ceiling_share) / (1 + CONTROLS_AN_AUDIT)
    up = luck >= guidance.audit_down
    place = (luck - guidance.audit_down) / guidance.audit_up if up else luck / guidance.audit_down
    other = bid * (1 + (1 if up else -1) * audit_step(value, bid))
    if not lowest < other < highest:
        return bid, USUAL
    if place * (1 + CONTROLS_AN_AUDIT) < 1:
        return other, AUDIT_UP if up else AUDIT_DOWN
    return bid, CONTROL_UP if up else CONTROL_DOWN
