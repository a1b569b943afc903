"""Says in plain words how an A/B group's surplus compares with the control's."""

from typing import Literal

from pydantic import BaseModel

from bidshade.core.text import HUGE_CHANGE, amount
from bidshade.operations.intervals import Contrast

ALIKE = 0.02  # a change that is surely within this is none


class Verdict(BaseModel):
    outcome: Literal["better", "worse", "same", "too_early"]
    text: str


def verdict_of(surplus: Contrast | None, ended: bool) -> Verdict:
    """By surplus a bid alone: bidding less always improves CPM and ROI, even as it loses money."""
    undecided = "Too few bids to tell" if ended else "Too early to tell"
    if surplus is None:
        return Verdict(outcome="too_early", text=undecided)
    change = surplus.change
    relative = change is not None and change.low is not None and change.estimate < HUGE_CHANGE
    gap = change if change and relative else surplus.difference
    if gap.low is None or gap.high is None:
        return Verdict(outcome="too_early", text=undecided)
    size = _percent(abs(gap.estimate)) if relative else amount(abs(gap.estimate))
    what = "surplus" if relative else "surplus a bid"
    if gap.low > 0:
        return Verdict(outcome="better", text=f"Better: {size} more {what}")
    if gap.high < 0:
        return Verdict(outcome="worse", text=f"Worse: {size} less {what}")
    if max(-gap.low, gap.high) <= (ALIKE if relative else 0):
        return Verdict(outcome="same", text=f"The same: surplus is within {ALIKE:.0%}")
    if relative:
        undecided += f": from {_percent(-gap.low)} less to {_percent(gap.high)} more surplus"
    return Verdict(outcome="too_early", text=undecided)


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.0995 else f"{share:.1%}"
