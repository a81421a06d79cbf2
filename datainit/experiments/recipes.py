"""One best recipe for each dataset, from `eigen` and from the best baseline."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from datainit.experiments.arms import Arm
from datainit.experiments.replication import BASELINES, SEEDS, SIZES
from datainit.experiments.run import Run

SCREENING = 8  # Every baseline runs once, on this fraction of the steps.


class Recipe(NamedTuple):
    run: Run
    target: float
    baseline: str  # The one that led the screening, on validation data.


_run = partial(
    Run, method="eigen", network="resnet", lr=8e-3, weight_decay=0.1, smoothing=0.1, evaluations=4
)
RECIPES = {
    "bees": Recipe(_run("bees", size=(48, 48), steps=1000, shift=6, flip=True), 0.95, "he"),
    "drivers": Recipe(_run("drivers", size=(30, 40), steps=1600, shift=4, erase=14), 0.8, "xavier"),
    "cifar10": Recipe(_run("cifar10", steps=6400, shift=2, flip=True), 0.9, "lsuv"),
    "mnist": Recipe(_run("mnist", steps=4000, shift=2), 0.994, "lsuv"),
}


def arms(dataset: str) -> list[Arm]:
    run, _, baseline = RECIPES[dataset]
    short = replace(run, steps=run.steps // SCREENING, evaluations=1)
    screening = [Arm(replace(short, method=method), 1, tuned=False) for method in BASELINES]
    seeds = SEEDS if dataset in SIZES else 3  # The photos take one for each fold.
    return screening + [
        Arm(replace(run, method=m), seeds, tuned=False) for m in ("eigen", baseline)
    ]
