"""The claims of the paper's Sections 2 and 3, each as a measure of one study and a threshold."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from datainit import summary
from datainit.experiments.records import Record
from datainit.experiments.replication import IMBALANCE, KERAS_RATES, READINGS, RESCALED
from datainit.labels import OPTIMIZER_NAMES, PIXEL_NAMES, method_name
from datainit.verdicts import MARGIN, Claim

BADLY, FITS, NOT_LEARNING = 0.5, 0.9, 0.2  # Accuracies, on ten classes.
OVERFITTING = 0.3  # Training accuracy less test accuracy.
UNEQUAL = 0.3  # In decades, so a factor of two.
ALIGNED = 2.0  # Times the response of random filters.
PAPER_AUC, PAPER_HE_AUC, NEAR_AUC, STUCK_AUC = 0.86, 0.45, 0.81, 0.55
SVM_ACCURACY = 0.87  # "Around 0.9".
SVM_FILE = "svm.json"
TINY = 1e-12  # Stands for the rate of a layer that does not move at all.
SPREADS = {"gradients": "gradient over weight", "turns": "degrees turned"}


def by_layer(record: Record) -> dict[str, np.ndarray]:
    """Each layer's two rates and its alignment. What a diverged run lacks is NaN."""
    layers = record["layers"]
    gradient, weight, turned, aligned = (
        np.array(layers.get(name, [None] * len(layers["name"])), float).clip(TINY)
        for name in ("gradient", "weight", "turned", "alignment")
    )
    return {"gradients": gradient / weight, "turns": turned, "alignment": aligned}


def measures(records: Sequence[Record]) -> pd.DataFrame:
    """Each chosen run's scores, the spread of its layers' rates, and their mean alignment."""
    rows = []
    for record in summary.at_chosen_rates(records):
        decades = {name: np.log10(values) for name, values in by_layer(record).items()}
        rows.append(
            {
                "train": record["curves"].get("train_accuracy", [np.nan])[-1],
                "alignment": 10 ** decades["alignment"].mean(),
                "seconds": record["seconds"]["initialize"],
                **{name: np.ptp(decades[name]) for name in SPREADS},
            }
        )
    return summary.runs_table(records).join(pd.DataFrame(rows, dtype=float))


def _by_seed(records: Sequence[Record]) -> pd.DataFrame:
    """Indexed as `[measure, method]`, with a row for each seed."""
    values = ["test", "train", "alignment", "seconds", *SPREADS]
    return measures(records).pivot(index="seed", columns="method", values=values)


def _spreads(seeds: pd.DataFrame, method: str, subject: str, unequal: bool) -> list[Claim]:
    paper = "Unequal rates" if unequal else "One rate"
    return [
        Claim(subject, f"Decades between layers' {text}, less He's", gaps, UNEQUAL, unequal, paper)
        for column, text in SPREADS.items()
        for gaps in [seeds[column, method] - seeds[column, "he"]]
    ]


def _ahead(seeds: pd.DataFrame, method: str, other: str, subject: str, paper: str) -> Claim:
    gaps = seeds["test", method] - seeds["test", other]
    return Claim(subject, f"Test score, less {method_name(other)}'s", gaps, MARGIN, paper=paper)


def _level(seeds: pd.DataFrame, method: str, subject: str, paper: str) -> Claim:
    """No worse than He, by more than the margin."""
    return _ahead(seeds, method, "he", subject, paper)._replace(threshold=-MARGIN)


def bees(records: Sequence[Record]) -> list[Claim]:
    seeds, found = _by_seed(records), []
    for method in READINGS:
        name = f"§3.2 {method_name(method)}"
        aligned = seeds["alignment", method] / seeds["alignment", "he"]
        found += [
            *_spreads(seeds, method, f"{name}: layers learn alike", unequal=False),
            Claim(f"{name}: aligned", "Alignment, over He's", aligned, ALIGNED, paper="Aligned"),
        ]
    ours, he = seeds["test", "statistics"], seeds["test", "he"]
    return [
        *found,
        Claim("§3.3.1 Algorithm 2 learns", "Test AUC", ours, NEAR_AUC, paper=f"{PAPER_AUC}"),
        Claim("§3.3.1 He is stuck", "Test AUC", he, STUCK_AUC, False, f"{PAPER_HE_AUC}"),
        *(_beats_he_on_bees(seeds, m, f"§3.3.1 {method_name(m)} beats He") for m in READINGS),
    ]


def _beats_he_on_bees(seeds: pd.DataFrame, method: str, subject: str) -> Claim:
    return _ahead(seeds, method, "he", subject, f"{PAPER_AUC - PAPER_HE_AUC:+.2f}")


def gap_settings(records: Sequence[Record]) -> dict[str, list[Record]]:
    """The records of each pixel scale and optimizer, at Keras's rate and with the search."""
    settings = {}
    for optimizer, rate in KERAS_RATES.items():
        for pixels, scale in PIXEL_NAMES.items():
            wanted = {"optimizer": optimizer, "pixels": pixels}.items()
            own = [record for record in records if wanted <= record["config"].items()]
            name = f"{OPTIMIZER_NAMES[optimizer]}, {scale}"
            settings[f"{name}, default rate"] = [r for r in own if r["config"]["lr"] == rate]
            settings[f"{name}, tuned"] = own
    return settings


def gap(records: Sequence[Record]) -> list[Claim]:
    return [
        _beats_he_on_bees(_by_seed(own), "statistics", f"§3.3.1 {name}")
        for name, own in gap_settings(records).items()
    ]


def drivers(records: Sequence[Record]) -> list[Claim]:
    seeds = _by_seed(records)
    test, train, usual = seeds["test"], seeds["train"], ("he", "xavier")
    fitted, scored = "Training accuracy", "Test accuracy"
    return [
        *(
            Claim(f"§2 {method_name(m)} does badly", scored, test[m], BADLY, False, "Poor")
            for m in usual
        ),
        Claim("§2 He fits the training set", fitted, train["he"], FITS, paper="Good"),
        Claim(
            "§2 He fails on new drivers", "Training less test accuracy", train["he"] - test["he"],
            OVERFITTING, paper="Very bad",
        ),
        Claim("§3.1 PCA does not learn", fitted, train["pca"], NOT_LEARNING, False, "Flat loss"),
        *_spreads(seeds, "pca", "§3.1 PCA's layers learn unequally", unequal=True),
        *(_level(seeds, m, f"§3.1 Cure: {method_name(m)}", "Implied") for m in RESCALED),
        *(_ahead(seeds, "statistics", m, "§3.3.2 Algorithm 2 is better", "Better") for m in usual),
    ]  # fmt: skip


def balance(records: Sequence[Record]) -> list[Claim]:
    runs = measures(records).pivot(index="seed", columns=["method", "imbalance"])
    test, train, paper = runs["test"], runs["train"], "Imbalance is the cause"
    harms = [
        Claim(
            f"§2 Imbalance harms {method_name(method)}", "Test accuracy, balanced less unbalanced",
            test[method, 1.0] - test[method, IMBALANCE], MARGIN, paper=paper,
        )
        for method in ("he", "xavier")
    ]  # fmt: skip
    left, measure = train["he", 1.0] - test["he", 1.0], "Training less test accuracy, balanced"
    return [*harms, Claim("§2 Balance cures He", measure, left, OVERFITTING, False, paper)]


def cost(records: Sequence[Record]) -> list[Claim]:
    seconds = _by_seed(records)["seconds"]
    ratios = seconds["pca"] / seconds["statistics"]
    return [Claim("§3.2 PCA is slow", "Seconds, over Algorithm 2's", ratios, 1, paper="Slow")]


def works_well(records: Sequence[Record], subject: str) -> list[Claim]:
    return [_level(_by_seed(records), "statistics", subject, "Works well")]


def svm(results: Path) -> list[Claim]:
    """From what `06_mnist` stored beside the studies, if it did."""
    if not (results / SVM_FILE).exists():
        return []
    accuracies = json.loads((results / SVM_FILE).read_bytes())["accuracies"]
    measure = "Accuracy on each fifth of the test digits"
    return [Claim("§3.3.4 A linear SVM", measure, accuracies, SVM_ACCURACY, paper="About 0.9")]


OF_STUDY: dict[str, Callable[[Sequence[Record]], list[Claim]]] = {
    "bees-paper": bees,
    "bees-gap": gap,
    "drivers-paper": drivers,
    "drivers-balance": balance,
    "drivers-cost": cost,
    "cifar10-paper": partial(works_well, subject="§3.3.3 Algorithm 2 on CIFAR-10"),
    "mnist-paper": partial(works_well, subject="§3.3.4 Algorithm 2 on MNIST"),
}
