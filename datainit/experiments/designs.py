"""Which runs make up each study, in the quick and the full profile."""

from collections.abc import Callable
from dataclasses import replace

from datainit.experiments import recipes, replication
from datainit.experiments.arms import Arm
from datainit.experiments.replication import ALL_METHODS, BASELINES, PAPER_DATASETS
from datainit.experiments.run import Run

PROFILES = ["quick", "full"]
Has = Callable[[str], bool]  # Whether a dataset can be had.
Design = Callable[[str, Has], list[Arm]]  # Given a profile.

PATH_TO_EIGEN = ["statistics", "ablation-axes", "ablation-whitened", "ablation-mirrored"]
PATH_TO_EIGEN += ["ablation-zero", "ablation-fitted", "ablation-focused", "eigen"]
EXPLAINED_METHODS = ["he", "statistics", "eigen"]
BESIDE_THE_PATH = ["he", "ablation-first-layer"]

# Where each search for a learning rate begins, for every method alike.
FIRST_RATES = {"convnet": 4e-3, "convnet-bn": 4e-3, "deep": 2e-3, "resnet": 8e-3}
FIRST_RATES_BY_OPTIMIZER = {"adam": 4e-3, "sgd": 4e-2}
SHORT_BUDGET = 600  # Steps of 64 images: 0.85 epochs of CIFAR-10's 45,000.
LONG_BUDGET = 3516  # Five epochs.
LONG_BASELINES = ["lsuv", "orthogonal", "xavier"]  # The best three at the short budget.
# Where the searches begin, the leading baseline, and the step ratios that `eigen` attempts.
LONG_RACES = {"convnet": (2e-3, "xavier", [1.5, 2]), "resnet": (8e-3, "lsuv", [1, 1.5])}
PHOTO_SIZES = {"bees": (32, 32), "drivers": (30, 40)}


def _cifar(network: str, method: str, steps: int) -> Run:
    return Run("cifar10", method, network, steps=steps, lr=FIRST_RATES[network], evaluations=1)


def _small(dataset: str, method: str, optimizer: str = "adam") -> Arm:
    """A short run on bees, drivers or MNIST. The photos take five seeds, one for each fold."""
    lr, size = FIRST_RATES_BY_OPTIMIZER[optimizer], PHOTO_SIZES.get(dataset)
    run = Run(dataset, method, size=size, steps=200, optimizer=optimizer, lr=lr)
    return Arm(run, seeds=5 if size else 3)


def _quick_digits(has: Has, method: str, network: str = "convnet") -> Arm:
    dataset = "mnist" if has("mnist") else "mnist-sample"
    return Arm(Run(dataset, method, network, width=8, steps=40, lr=4e-3), tuned=False)


def mnist(profile: str, has: Has) -> list[Arm]:
    if profile == "quick":
        return [_quick_digits(has, method) for method in ALL_METHODS]
    return [_small("mnist", method) for method in ALL_METHODS]


def race(networks: list[str], budget: int, ratios: list[float]) -> list[Arm]:
    """The baselines at `budget` steps, and `eigen` at that budget over each ratio."""
    entries = [(method, budget) for method in BASELINES]
    entries += [("eigen", round(budget / ratio)) for ratio in ratios]
    return [Arm(_cifar(network, *entry)) for network in networks for entry in entries]


def step_ratio(profile: str, has: Has) -> list[Arm]:
    if profile == "quick":
        return []
    short = race(list(FIRST_RATES), SHORT_BUDGET, [1.5, 2, 3, 4])
    return short + [arm for network in LONG_RACES for arm in _long_race(network)]


def _long_race(network: str) -> list[Arm]:
    """Each baseline is searched on one seed. Only the one that led on validation is repeated."""
    rate, leader, ratios = LONG_RACES[network]
    entries = [(method, LONG_BUDGET, 3 if method == leader else 1) for method in LONG_BASELINES]
    entries += [("eigen", round(LONG_BUDGET / ratio), 3) for ratio in ratios]
    return [
        Arm(replace(_cifar(network, method, steps), lr=rate), seeds)
        for method, steps, seeds in entries
    ]


def ablation(profile: str, has: Has) -> list[Arm]:
    methods = PATH_TO_EIGEN + BESIDE_THE_PATH
    if profile == "quick":  # Always the sample: scoring all of MNIST would take most of the time.
        return [replace(_quick_digits(lambda _: False, m, "deep"), seeds=1) for m in methods]
    return [Arm(_cifar(network, m, 200)) for network in ("deep", "resnet") for m in methods]


def other_datasets(profile: str, has: Has) -> list[Arm]:
    """`eigen` and the baselines on the paper's other three datasets, with Adam and with SGD."""
    if profile == "quick":
        return []
    return [
        _small(dataset, method, optimizer)
        for dataset in ("bees", "drivers", "mnist")
        for optimizer in FIRST_RATES_BY_OPTIMIZER
        for method in ["eigen", *BASELINES]
    ]


def heatmaps(profile: str, has: Has) -> list[Arm]:
    """The networks that Section 4 looks into, and the test of §3 on cluttered digits."""
    quick, arms = profile == "quick", []
    digits = "mnist" if has("mnist") or not quick else "mnist-sample"
    for dataset in ["bees", "cifar10", digits, "drivers", "clutter"]:
        for method in EXPLAINED_METHODS:
            run = Run(dataset, method, size=PHOTO_SIZES.get(dataset), lr=4e-3, evaluations=1)
            if not quick:
                seeds = 5 if run.size or dataset == "clutter" else 3
                arms.append(Arm(replace(run, steps=300, explain=True), seeds))
            elif has(dataset):
                arms.append(Arm(replace(run, steps=60, width=8), seeds=1, tuned=False))
    return arms


def _replication(arms: list[Arm], also_quick: bool = False) -> Design:
    """The quick profile shrinks each arm to one short, narrow run, or leaves the study out."""

    def design(profile: str, has: Has) -> list[Arm]:
        if profile == "full":
            return arms
        runs = (replace(arm.run, steps=30, width=8, evaluations=3) for arm in arms if also_quick)
        return [Arm(run, seeds=1, tuned=False) for run in runs]

    return design


STUDIES: dict[str, Design] = {
    **{
        f"{dataset}-{name}": _replication(arms(dataset), also_quick=dataset != "mnist")
        for dataset in PAPER_DATASETS
        for name, arms in [("paper", replication.as_described), ("contest", replication.contest)]
    },
    **{f"{dataset}-recipe": _replication(recipes.arms(dataset)) for dataset in PAPER_DATASETS},
    "bees-gap": _replication(replication.gap()),
    "drivers-balance": _replication(replication.balance()),
    "drivers-cost": _replication(replication.cost()),
    "mnist": mnist,
    "step-ratio": step_ratio,
    "ablation": ablation,
    "other-datasets": other_datasets,
    "heatmaps": heatmaps,
}
