"""Charts that look for the causes of the paper's results."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from datainit import claims, summary
from datainit.experiments.records import Record
from datainit.plots.charts import runs_of_each_method
from datainit.plots.marks import bar, by_method
from datainit.plots.style import headline, line, panels, shared_legend

RATES = {
    "gradients": "Gradient RMS / weight RMS,\nat the start",
    "turns": "Degrees turned in training",
    "alignment": "Alignment with the input\n(random filters: 1)",
}


def rates(records: Sequence[Record], methods: Sequence[str]) -> Figure:
    """How fast each layer learns, and how well its filters start aligned with its input."""
    figure, axes = panels(1, len(RATES), height=2.5)
    runs = runs_of_each_method(records)
    for method in methods:
        found = [claims.by_layer(run) for run in runs[method]]
        for axis, (measure, label) in zip(axes, RATES.items(), strict=True):
            means = np.exp(np.log([run[measure] for run in found]).mean(axis=0))
            layers = range(1, len(means) + 1)
            axis.plot(layers, means, marker=".", **line(method))
            scale = "linear" if measure == "turns" else "log"
            axis.set(xlabel="Layer", ylabel=label, yscale=scale, xticks=layers)
    headline(figure, "Geometric means over seeds")
    shared_legend(figure, axes)
    return figure


def gap(records: Sequence[Record]) -> Figure:
    """He and Algorithm 2 on bees, for each optimizer, pixel scale and choice of learning rate."""
    settings = claims.gap_settings(records)
    figure, (axis,) = panels(height=1.0 + 0.25 * len(settings))
    for row, own in enumerate(settings.values()):
        scores = summary.runs_table(own).groupby("method")["test"]
        for offset, method in [(-0.17, "he"), (0.17, "statistics")]:
            bar(
                axis,
                row + offset,
                summary.interval(scores.get_group(method)),
                line(method)["color"],
            )
    for method, auc in [("he", claims.PAPER_HE_AUC), ("statistics", claims.PAPER_AUC)]:
        axis.axvline(auc, **line(method) | {"linestyle": "--", "linewidth": 0.9})
    axis.set_yticks(range(len(settings)), settings)
    axis.set(ylim=(len(settings) - 0.5, -0.5), xlabel="Test AUC")
    headline(figure, "Bars are 95% intervals; dashes are the paper's figures")
    axis.grid(axis="y", alpha=0.4)
    shared_legend(figure, [axis])
    return figure


def fit(records: Sequence[Record]) -> Figure:
    """Accuracy on the training and the test images, with a row of panels for each subset."""
    subsets = claims.measures(records).groupby("imbalance")
    methods = list(runs_of_each_method(records))
    height = len(subsets) * (0.9 + 0.22 * len(methods))
    figure, axes = panels(len(subsets), 2, height, sharex=True, sharey=True)
    for pair, (imbalance, runs) in zip(axes.reshape(-1, 2), subsets, strict=True):
        size = runs["subset"].iloc[0]
        subset = f", {size:,} images at {imbalance:g}:1" if size else ""
        for axis, side, title in zip(pair, ["train", "test"], ["Training", "Test"], strict=True):
            by_method(axis, runs, side, sorted(methods))
            axis.set(title=f"{title}{subset}", xlim=(0, 1), xlabel="Accuracy")
    headline(figure, "Ticks are seeds; bars are 95% intervals")
    return figure
