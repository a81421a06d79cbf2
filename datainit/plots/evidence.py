"""Charts of what the heatmaps are worth."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from datainit import summary, verdicts
from datainit.experiments.designs import EXPLAINED_METHODS
from datainit.experiments.records import Record
from datainit.labels import DATASET_NAMES
from datainit.plots.marks import band, by_method
from datainit.plots.style import headline, panels, shared_legend

ORDERS = {
    "heat": {"label": "Hottest first", "color": "#882255", "linestyle": "-"},
    "centre": {"label": "Centre first", "color": "#44AA99", "linestyle": "--"},
    "random": {"label": "Random blobs", "color": "#888888", "linestyle": ":"},
}


def similarity(records: Sequence[Record]) -> Figure:
    """How alike the maps of trained and of random weights are, for each dataset and method."""
    datasets = verdicts.map_measures(records).query("dataset != 'clutter'").groupby("dataset")
    figure, axes = panels(1, len(datasets), height=1.9, sharex=True, sharey=True)
    for axis, (dataset, runs) in zip(axes, datasets, strict=True):
        by_method(axis, runs, "similarity", EXPLAINED_METHODS)
        axis.axvline(verdicts.MOST_SIMILARITY, color="#555555", linewidth=0.7, linestyle="--")
        axis.set(title=DATASET_NAMES[dataset], xlim=(-0.6, 1), xlabel="Rank correlation")
    headline(figure, "Maps of trained and of random weights (ticks: seeds; bars: 95% intervals)")
    return figure


def deletion(records: Sequence[Record]) -> Figure:
    """The predicted class's probability as pixels are deleted, in each order."""
    found: dict[str, dict[int, list[Record]]] = {}
    for record in summary.at_chosen_rates(records):
        config = record["config"]
        if "maps" in record and config["dataset"] != "clutter":
            seeds = found.setdefault(config["dataset"], {})
            seeds.setdefault(config["seed"], []).append(record["maps"]["deletion"])
    figure, axes = panels(1, len(found), height=2.2, sharey=True)
    for axis, (dataset, seeds) in zip(axes, sorted(found.items()), strict=True):
        for order, style in ORDERS.items():
            curves = np.array([np.mean([run[order] for run in own], 0) for own in seeds.values()])
            band(axis, np.linspace(0, 1, curves.shape[1]), curves, style)
        axis.set(title=DATASET_NAMES[dataset], xlabel="Share deleted", ylim=(0, 1))
    axes[0].set_ylabel("Probability of\nthe predicted class")
    headline(figure, "Mean of the initializers; bands are 95% intervals over seeds")
    shared_legend(figure, axes)
    return figure


def attention(records: Sequence[Record]) -> Figure:
    """On cluttered digits: the heat on the digit, and the accuracy on both kinds of background."""
    runs = verdicts.map_measures(records).query("dataset == 'clutter'")
    measures = {
        "on_object": "Share of heat on the digit\n(dashed: an even map's)",
        "val": "Validation accuracy,\nstripes as in training",
        "test": "Test accuracy,\nstripes at random",
    }
    figure, axes = panels(1, 3, height=2.0, sharey=True)
    for axis, (column, label) in zip(axes, measures.items(), strict=True):
        by_method(axis, runs, column, EXPLAINED_METHODS)
        axis.set_xlabel(label)
    axes[0].axvline(runs["object_area"].mean(), color="#555555", linewidth=0.7, linestyle="--")
    headline(figure, "Cluttered digits (ticks: seeds; bars: 95% intervals)")
    return figure
