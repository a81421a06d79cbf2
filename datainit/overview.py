"""What all the studies say together, and where each part of the paper is taken up."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from datainit import claims, tables, verdicts
from datainit.experiments import records
from datainit.experiments.designs import STUDIES
from datainit.experiments.records import Record
from datainit.experiments.replication import PAPER_DATASETS
from datainit.plots import charts

HEADLINES = {
    "§3.3.1 Algorithm 2 beats He": "On bees, Algorithm 2 is ahead of He",
    "§3.3.1 He is stuck": "On bees, He does not learn",
    "§3.3.2 Algorithm 2 is better": "On drivers, Algorithm 2 is ahead of He",
    "§2 He does badly": "On drivers, He does badly",
    "§3.1 PCA does not learn": "On drivers, a PCA start does not learn",
    "§3.2 Algorithm 2: aligned": "Algorithm 2's filters are aligned with the data",
    "§3.3.3 Algorithm 2 on CIFAR-10": "Algorithm 2 works well on CIFAR-10",
    "§3.3.4 Algorithm 2 on MNIST": "Algorithm 2 works well on MNIST",
}
# A file without a folder is one that `datainit figures` writes; the others need the images.
INDEX = [
    ("§2: He and Xavier on drivers", "04_drivers", "drivers-paper-fit"),
    ("§2: imbalance is the cause", "04_drivers", "drivers-balance-verdicts"),
    ("§3, Figure 2: VGG's filters", "07_filters", "07_filters/preferred_inputs"),
    ("§3: the background is suppressed", "08_heatmaps", "heatmaps-attention"),
    ("§3.1: Algorithm 1", "01_pca", "01_pca/kernels"),
    ("§3.1: a driver through four PCA filters", "07_filters", "07_filters/pca_drivers"),
    ("§3.1: a PCA start does not learn", "04_drivers", "drivers-paper-curves"),
    ("§3.1: its layers learn at unequal rates", "04_drivers", "drivers-paper-rates"),
    ("§3.2: PCA is slow", "04_drivers", "drivers-cost-verdicts"),
    ("§3.2: Algorithm 2", "02_statistics", "02_statistics/filters"),
    ("§3.2: one rate, and aligned filters", "03_bees", "bees-paper-rates"),
    ("§3.3.1: the bees", "03_bees", "03_bees/samples"),
    ("§3.3.1: loss profiles", "03_bees", "bees-paper-curves"),
    ("§3.3.1: AUC 0.86 against 0.45", "03_bees", "bees-gap-settings"),
    ("§3.3.2: the drivers", "04_drivers", "04_drivers/samples"),
    ("§3.3.2, Figure 13: results on drivers", "04_drivers", "drivers-paper-verdicts"),
    ("§3.3.3, Figure 14: CIFAR-10", "05_cifar10", "05_cifar10/samples"),
    ("§3.3.3: results on CIFAR-10", "05_cifar10", "cifar10-paper-curves"),
    ("§3.3.4: the digits", "06_mnist", "06_mnist/samples"),
    ("§3.3.4: results on MNIST", "06_mnist", "mnist-paper-curves"),
    ("§3.3.4: a linear SVM", "06_mnist", "overview-verdicts"),
    ("§4.1: heatmaps of bees", "08_heatmaps", "08_heatmaps/heatmaps_bees"),
    ("§4.2: heatmaps of CIFAR-10", "08_heatmaps", "08_heatmaps/heatmaps_cifar10"),
    ("§4.3, Figures 20 and 21: visualized digits", "08_heatmaps", "08_heatmaps/classes_mnist"),
    ("§4.4: heatmaps of drivers", "08_heatmaps", "08_heatmaps/heatmaps_drivers"),
    ("§4.4: the maps show good learning", "08_heatmaps", "heatmaps-verdicts"),
]


def _claims(results: Path) -> list[verdicts.Claim]:
    found = claims.svm(results)
    for study, judge in claims.OF_STUDY.items():
        if own := records.in_folder(results / study):
            found += judge(own)
    return sorted(found, key=lambda claim: claim.subject.split()[0])


def headlines(results: Path) -> pd.DataFrame:
    firsts = {claim.subject: claim for claim in reversed(_claims(results))}
    kept = [firsts[key]._replace(subject=text) for key, text in HEADLINES.items() if key in firsts]
    return verdicts.table(kept).drop(columns=["Seeds", "Needs"], errors="ignore")


def cost(results: Path) -> pd.DataFrame:
    rows = []
    for study in STUDIES:
        if found := records.in_folder(results / study):
            seconds = sum(r["seconds"]["initialize"] + r["seconds"]["train"] for r in found)
            rows.append((study, len(found), seconds))
    rows.append(("All", sum(row[1] for row in rows), sum(row[2] for row in rows)))
    return pd.DataFrame(
        [(name, runs, f"{total / runs:.0f}", f"{total / 3600:.2f}") for name, runs, total in rows],
        columns=["Study", "Runs", "Seconds a run", "Hours on one worker"],
    )


def _across_datasets[T](kind: str, make: Callable[[list[Record]], T]) -> Callable[[Path], T | None]:
    def exhibit(results: Path) -> T | None:
        found = [
            r for name in PAPER_DATASETS for r in records.in_folder(results / f"{name}-{kind}")
        ]
        return make(found) if found else None

    return exhibit


_EXHIBITS: dict[str, Callable[[Path], Figure | pd.DataFrame | None]] = {
    "headlines": headlines,
    "verdicts": lambda results: verdicts.table(_claims(results)),
    "contests": _across_datasets("contest", charts.margins),
    "margins": _across_datasets("contest", tables.margins),
    "recipes": _across_datasets("recipe", tables.recipes),
    "cost": cost,
    "index": lambda _: pd.DataFrame(INDEX, columns=["In the paper", "Notebook", "File"]),
}


def exhibits(results: Path) -> dict[str, Figure | pd.DataFrame]:
    """Those that the studies in `results` allow."""
    made = {name: make(results) for name, make in _EXHIBITS.items()}
    return {n: e for n, e in made.items() if e is not None and not getattr(e, "empty", False)}
