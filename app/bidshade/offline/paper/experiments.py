"""Which methods each experiment compares, what the paper found, and the loop that runs them."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np

from bidshade.core.arrays import Floats
from bidshade.offline.logs import Progress
from bidshade.offline.paper.bandit import Bandit
from bidshade.offline.paper.days import Days
from bidshade.offline.paper.meow import meow
from bidshade.offline.paper.protocol import Method, Result, Settings, folds
from bidshade.offline.paper.rivals import Served, best_fixed_ratio, logistic
from bidshade.offline.paper.rules import Rule

NO_NETWORKS = (
    "DLF and EDDN were skipped. For them, run `pip install '.[networks]'` in the checkout."
)


@dataclass(frozen=True)
class Entry:
    name: str
    method: Method
    published: tuple[float, float] | None = None  # surplus on the paper's placements A and B


@dataclass(frozen=True)
class Experiment:
    name: str
    title: str
    figure: str | None
    entries: Sequence[Entry]


def has_networks() -> bool:
    return find_spec("autograd") is not None


def _networks() -> list[Entry]:
    if not has_networks():
        return []
    from bidshade.offline.paper import networks

    return [
        Entry("DLF", networks.Network(networks.dlf_win_rates), (1.37, 2.03)),
        Entry("EDDN", networks.Network(networks.eddn_win_rates), (1.78, 3.91)),
    ]


def all_experiments() -> list[Experiment]:
    bayesmab = Entry("BayesMAB", Bandit(), (4.19, 8.19))
    parameters = [
        Entry("K = 30, exponential", bayesmab.method, bayesmab.published),
        Entry("K = 30, linear", Bandit(weight="linear"), (4.10, 8.02)),
        Entry("K = 30, constant", Bandit(weight="constant"), (4.15, 8.16)),
        Entry("K = 20, exponential", Bandit(arms=20), (4.15, 8.03)),
        Entry("K = 50, exponential", Bandit(arms=50), (4.12, 8.09)),
        Entry("K = 70, exponential", Bandit(arms=70), (3.90, 7.74)),
        Entry("K = 100, exponential", Bandit(arms=100), (3.66, 6.62)),
    ]
    baselines = [
        bayesmab,
        Entry("MOSS", Bandit(Rule.MOSS), (1.92, 3.93)),
        Entry("Epsilon-greedy", Bandit(Rule.EPSILON_GREEDY), (3.82, 6.18)),
        Entry("Thompson sampling", Bandit(Rule.THOMPSON), (2.89, 6.93)),
        Entry("UCB1", Bandit(Rule.UCB1), (1.63, 2.49)),
        Entry("UCB2", Bandit(Rule.UCB2), (1.68, 2.46)),
        Entry("BayesUCB", Bandit(Rule.BAYES_UCB), (2.47, 4.74)),
        *_networks(),
    ]
    ablations = [
        bayesmab,
        Entry("Without I", Bandit(Rule.WITHOUT_INDEX), (1.63, 2.49)),
        Entry("Without eta", Bandit(Rule.WITHOUT_BONUS), (2.53, 6.78)),
        Entry("Without exploration", Bandit(Rule.WITHOUT_EXPLORATION), (3.67, 7.91)),
        Entry("Without information update", Bandit(informs_neighbours=False), (2.35, 5.17)),
    ]
    rivals = [
        Entry(bayesmab.name, bayesmab.method),
        Entry("bayesmab, as served", Served("bayesmab")),
        Entry("adaptive, as served", Served("adaptive")),
        Entry("Logistic", logistic),
        Entry("MEOW", meow),
        Entry("Best fixed ratio", best_fixed_ratio),
    ]
    return [
        Experiment("parameters", "Table 2: K and the weight function", "Figure 1", parameters),
        Experiment("baselines", "Table 3: baselines", "Figure 2", baselines),
        Experiment("ablations", "Table 4: ablations", "Figure 3", ablations),
        Experiment("rivals", "Beside the paper: other shaders", None, rivals),
    ]


@dataclass(frozen=True)
class Placement:
    name: str
    rounds: Floats  # at each checkpoint, as a mean over the folds
    scored: float  # test auctions, likewise
    results: dict[Method, Result]


@dataclass(frozen=True)
class Study:
    settings: Settings
    folds: int
    experiments: Sequence[Experiment]
    placements: list[Placement]
    notes: list[str]


def run_study(
    days: Days, names: Sequence[str], settings: Settings, progress: Progress | None = None
) -> Study:
    """Run the named experiments. Every method starts from the same seed on the same fold."""
    experiments = [experiment for experiment in all_experiments() if experiment.name in names]
    entries = [entry for experiment in experiments for entry in experiment.entries]
    methods = list(dict.fromkeys([best_fixed_ratio, *(entry.method for entry in entries)]))
    fold_count = len(days.placements[0][1]) - 2
    total, done, placements = len(days.placements) * fold_count * len(methods), 0, []
    for place, (name, auctions) in enumerate(days.placements):
        scores: dict[Method, list[Floats]] = {method: [] for method in methods}
        rounds, scored = [], []
        for number, fold in enumerate(folds(auctions, settings.rounds)):
            rounds.append(fold.checkpoints)
            scored.append(len(fold.values))
            for method in methods:
                if progress:
                    progress("Experiments", done / total)
                rng = np.random.default_rng([settings.seed, place, number])
                scores[method].append(method(fold, settings, rng))
                done += 1
        results = {method: Result.of(np.array(scores[method])) for method in methods}
        placements.append(Placement(name, np.mean(rounds, axis=0), float(np.mean(scored)), results))
    skipped = [NO_NETWORKS] if "baselines" in names and not has_networks() else []
    return Study(settings, fold_count, experiments, placements, days.notes + skipped)
