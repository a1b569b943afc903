"""What learns from outcomes: each placement's model, and the effects of features."""

from bidshade.core.learner import Learner
from bidshade.core.options import LearnerName, LearnerOptions


def make_learner(
    name: LearnerName, options: LearnerOptions | None = None, threads: int = 1
) -> Learner:
    """A learner may use up to `threads`, and gives the same results with any number."""
    # Imported late so that only the learner in use is compiled.
    if name == "bayesmab":
        from bidshade.models.bayesmab import BayesMAB

        return BayesMAB(options or LearnerOptions())
    from bidshade.models.adaptive import Adaptive

    return Adaptive(options or LearnerOptions(), threads)
