"""The studies that repeat the paper's experiments. docs/setup.md explains each choice."""

from dataclasses import replace

from datainit.experiments.arms import Arm
from datainit.experiments.run import Run

BASELINES = ["he", "he-zero", "xavier", "orthogonal", "torch", "lsuv"]
ALL_METHODS = ["eigen", "statistics", "pca", *BASELINES]
READINGS = ["statistics", "statistics-covariance", "statistics-scalar"]
RESCALED = ["pca-he", "pca-unit"]
PAPER_DATASETS = ["bees", "drivers", "cifar10", "mnist"]
SEEDS = 5

SIZES = {"bees": (32, 32), "drivers": (24, 32)}
# 50 epochs on bees, as in the paper, which gives no length for the others: 12, 2 and 1.
PAPER_STEPS = {"bees": 2000, "drivers": 2650, "cifar10": 1408, "mnist": 844}
CONTEST_STEPS = {"bees": 600, "drivers": 600, "cifar10": 600, "mnist": 400}
GAP_STEPS = 600
KERAS_RATES = {"adam": 1e-3, "sgd": 1e-2}
PIXEL_SCALES = ["0-255", "0-1", "standardised"]
GAP_GRIDS = {"adam": range(-2, 2), "sgd": range(-5, 2)}  # Powers of four times Keras's rate.
SUBSET, IMBALANCE = 4000, 10.0


def _paper_run(dataset: str, method: str) -> Run:
    return Run(
        dataset, method, "keras", width=16, size=SIZES.get(dataset), pixels="0-1",
        steps=PAPER_STEPS[dataset], lr=KERAS_RATES["adam"], schedule="constant", evaluations=10,
    )  # fmt: skip


def as_described(dataset: str) -> list[Arm]:
    """No augmentation, and one constant learning rate for all."""
    methods = ALL_METHODS + {"bees": READINGS[1:], "drivers": RESCALED}.get(dataset, [])
    return [Arm(_paper_run(dataset, method), SEEDS, tuned=False) for method in methods]


def gap() -> list[Arm]:
    """Pixel scale by optimizer on bees, at Keras's learning rate and at a tuned one."""
    short = replace(_paper_run("bees", "he"), steps=GAP_STEPS, evaluations=3)
    return [
        Arm(run, SEEDS, tuned, tuple(4.0**power for power in GAP_GRIDS[optimizer]))
        for pixels in PIXEL_SCALES
        for optimizer, lr in KERAS_RATES.items()
        for method in ("he", "statistics")
        for run in [replace(short, method=method, pixels=pixels, optimizer=optimizer, lr=lr)]
        for tuned in (False, True)
    ]


def balance() -> list[Arm]:
    """Balanced and unbalanced subsets of the drivers, of one size, for 20 epochs."""
    return [
        Arm(replace(run, subset=SUBSET, imbalance=imbalance, steps=1250), SEEDS, tuned=False)
        for run in (_paper_run("drivers", method) for method in ("he", "xavier", "statistics"))
        for imbalance in (1.0, IMBALANCE)
    ]


def cost() -> list[Arm]:
    """One step each: only the seconds spent initializing are read."""
    runs = (_paper_run("drivers", method) for method in ("pca", "statistics"))
    return [Arm(replace(run, steps=1, evaluations=1), SEEDS, tuned=False) for run in runs]


def contest(dataset: str) -> list[Arm]:
    """Augmentation, a decaying schedule, and a learning rate for each method from one grid."""
    run = replace(
        _paper_run(dataset, "he"), pixels="standardised", steps=CONTEST_STEPS[dataset], lr=4e-3,
        schedule="one-cycle", shift=2, flip=dataset in ("bees", "cifar10"), evaluations=4,
    )  # fmt: skip
    grid = (0.5, 1, 2, 4)
    return [Arm(replace(run, method=method), SEEDS, grid=grid) for method in ALL_METHODS]
