"""Charts of run records."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from datainit import summary
from datainit.experiments.designs import BESIDE_THE_PATH, PATH_TO_EIGEN
from datainit.experiments.records import Record
from datainit.labels import DATASET_NAMES, METRIC_NAMES, NETWORK_NAMES, OPTIMIZER_NAMES, method_name
from datainit.plots.marks import band, bar, by_method
from datainit.plots.style import headline, line, panels, plain, shared_legend

MOST_NAMED_CLASSES = 40
LAYER_MEASURES = {
    "activation": "Output standard deviation",
    "dead": "Share of units never active",
    "gradient": "Gradient RMS / weight RMS",
}


def curves(records: Sequence[Record]) -> Figure:
    """Training loss and validation score by step: means over seeds, with 95% intervals."""
    metric = summary.metric_of(records[0])
    methods = runs_of_each_method(records)
    failures = {m: sum(run["status"] != "ok" for run in runs) for m, runs in methods.items()}
    legend_inches = 0.23 * len(methods) + 0.15 * sum(map(bool, failures.values()))
    figure, axes = panels(1, 2, height=max(2.6, 0.3 + legend_inches))
    for method, runs in methods.items():
        steps = max((run["curves"].get("step", []) for run in runs), key=len)
        style = line(method)
        if failed := failures[method]:
            style["label"] += f"\n{failed} of {len(runs)} diverged or collapsed"
        for axis, column in zip(axes, ["train_loss", f"val_{metric}"], strict=True):
            # The mean ends where a run diverged, so that it never covers the survivors alone.
            values = np.full((len(runs), len(steps)), np.nan)
            for row, run in zip(values, runs, strict=True):
                found = np.array(run["curves"].get(column, []), float)
                row[: len(found)] = found
            band(axis, steps, values, style)
    # Logarithmic, since a bad start can have a loss of millions. The means set the limits.
    means = np.concatenate([mean.get_ydata() for mean in axes[0].lines])
    if len(means := means[means > 0]):
        axes[0].set(yscale="log", ylim=(means.min() / 1.5, means.max() * 1.5))
        axes[0].yaxis.set_major_formatter("{x:g}")
        if means.max() < 10 * means.min():
            axes[0].yaxis.set_minor_formatter("{x:g}")
            axes[0].yaxis.set_minor_locator(LogLocator(subs=(2, 3, 5)))
    axes[0].set_ylabel("Training loss (nats)")
    low, high = axes[1].get_ylim()
    axes[1].set(ylabel=f"Validation {METRIC_NAMES[metric]}", ylim=(max(low, 0), min(high, 1)))
    for axis in axes:
        axis.set_xlabel("Step")
    seeds = max(map(len, methods.values()))
    headline(figure, f"Mean of {seeds} seeds; bands are 95% intervals" if seeds > 1 else "One seed")
    shared_legend(figure, axes)
    return figure


def runs_of_each_method(records: Sequence[Record]) -> dict[str, list[Record]]:
    methods: dict[str, list[Record]] = {}
    for record in summary.at_chosen_rates(records):
        methods.setdefault(record["config"]["method"], []).append(record)
    return methods


def turning(records: Sequence[Record]) -> Figure:
    """The angle between each layer's first and last weights, for each method."""
    figure, (axis,) = panels(height=2.8)
    for method, runs in runs_of_each_method(records).items():
        depth = len(runs[0]["layers"]["name"])
        turned = np.array([run["layers"].get("turned", [None] * depth) for run in runs], float)
        band(axis, range(1, depth + 1), turned, line(method) | {"marker": "."})
    config = records[0]["config"]
    axis.set(xlabel="Layer", ylabel="Degrees turned", ylim=(0, 95))
    axis.xaxis.set_major_locator(MaxNLocator(integer=True))
    headline(
        figure,
        f"{DATASET_NAMES[config['dataset']]}, {config['steps']} steps; bands are 95% intervals",
    )
    shared_legend(figure, [axis])
    return figure


def histories(found: Mapping[str, Any]) -> Figure:
    """What `train` returned for each method."""
    figure, axes = panels(1, 2)
    for method, history in found.items():
        for axis, column in zip(axes, ["train_loss", "val_accuracy"], strict=True):
            axis.plot(history["step"], history[column], marker=".", **line(method))
    axes[0].set(xlabel="Step", ylabel="Training loss (nats)", yscale="log")
    axes[1].set(xlabel="Step", ylabel="Validation accuracy")
    shared_legend(figure, axes)
    return figure


def scores(records: Sequence[Record]) -> Figure:
    """Each method's test score: every seed, the mean and its 95% interval."""
    methods = list(summary.ranking(records)["method"])
    figure, (axis,) = panels(height=0.9 + 0.25 * len(methods))
    _scores(axis, summary.runs_table(records), methods)
    return figure


def ablation(records: Sequence[Record]) -> Figure:
    """The path from Algorithm 2 to `eigen`, top to bottom, with a panel for each network."""
    runs, methods = summary.runs_table(records), PATH_TO_EIGEN + BESIDE_THE_PATH
    networks = runs.groupby("network")
    figure, axes = panels(1, len(networks), height=3.3, sharey=True)
    for axis, (network, own) in zip(axes, networks, strict=True):
        _scores(axis, own, methods)
        axis.axhline(len(PATH_TO_EIGEN) - 0.5, color="#555555", linewidth=0.7)
        first = own.iloc[0]
        axis.set_title(
            f"{NETWORK_NAMES[network]}\n{DATASET_NAMES[first.dataset]}, {first.steps} steps"
        )
    return figure


def _scores(axis: Any, runs: pd.DataFrame, methods: Sequence[str]) -> None:
    by_method(axis, runs, "test", methods)
    axis.set_xlim(max(axis.get_xlim()[0], 0), min(axis.get_xlim()[1], 1))
    name = METRIC_NAMES[runs["metric"].iloc[0]]
    axis.set_xlabel(f"Test {name}\n(ticks: seeds; bar: 95%)")


def race(records: Sequence[Record]) -> Figure:
    """Test accuracy against the step budget, for `eigen` and each baseline, on each network."""
    runs = summary.runs_table(records)
    networks = [name for name in NETWORK_NAMES if name in set(runs["network"])]
    rows = (len(networks) + 1) // 2
    figure, axes = panels(rows, min(2, len(networks)), height=0.5 + 2.1 * rows)
    ratios = summary.step_ratios(records)
    for axis, network in zip(axes, networks, strict=False):
        means = runs[runs["network"] == network].groupby(["method", "steps"])["test"].mean()
        for (method, own), marker in zip(means.groupby("method"), "osD^vPX*", strict=False):
            style = line(method) | ({} if method == "eigen" else {"linestyle": ""})
            axis.plot(own.droplevel(0), marker=marker, markersize=3.5, **style)
        for _, row in ratios[ratios["network"] == network].iterrows():
            ends = [row["eigen steps"], row["budget"]]
            axis.plot(ends, [row["accuracy"]] * 2, color="#555555", linewidth=0.7)
            axis.annotate(
                f"{row['bound']}{row['ratio']:.1f}×", (ends[1], row["accuracy"]),
                xytext=(5, 0), textcoords="offset points", va="center",
            )  # fmt: skip
        axis.set(title=NETWORK_NAMES[network], xlabel="Budget (steps)", ylabel="Test accuracy")
        axis.set_xscale("log", subs=[])
        low, high = means.index.get_level_values("steps").sort_values()[[0, -1]]
        axis.set_xticks([low * 2**k for k in range(int(np.log2(high / low)) + 1)])
        axis.set_xlim(low / 1.15, high * (high / low) ** 0.25)
        axis.xaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
    headline(
        figure, "Each point is a mean over its seeds, with a schedule that ends at its own budget"
    )
    shared_legend(figure, axes)
    return figure


def margins(records: Sequence[Record]) -> Figure:
    """`eigen` less the best baseline, for each dataset and optimizer."""
    rows = summary.margins(records)
    figure, (axis,) = panels(height=0.9 + 0.25 * len(rows))
    for row, gap in enumerate(rows["difference"]):
        bar(axis, row, gap, line("eigen")["color"])
    names = [
        f"{DATASET_NAMES[row.dataset]} ({METRIC_NAMES[row.metric]}), "
        f"{OPTIMIZER_NAMES[row.optimizer]}"
        for row in rows.itertuples()
    ]
    axis.axvline(0, color="#555555", linewidth=0.7)
    axis.set_yticks(range(len(rows)), names)
    axis.set_ylim(len(rows) - 0.5, -0.5)
    axis.set_xlabel("eigen's test score less the\nbest baseline's (paired 95% interval)")
    return figure


def layers(statistics: Mapping[str, Mapping[str, Sequence[float]]]) -> Figure:
    """Per-layer diagnostics at the start of training, for each method."""
    figure, axes = panels(1, 3, height=2.4)
    for method, found in statistics.items():
        weight = np.array(found["weight"], float)
        relative = np.array(found["gradient"], float) / np.where(weight > 0, weight, np.nan)
        for axis, measure in zip(axes, LAYER_MEASURES, strict=True):
            values = relative if measure == "gradient" else found[measure]
            axis.plot(range(1, len(values) + 1), values, marker=".", **line(method))
    for axis, (measure, label) in zip(axes, LAYER_MEASURES.items(), strict=True):
        axis.set(xlabel="Layer", ylabel=label, yscale="linear" if measure == "dead" else "log")
        axis.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    shared_legend(figure, axes)
    return figure


def confusion(records: Sequence[Record], method: str) -> Figure:
    """The test confusion matrix of one method, summed over its seeds."""
    runs = runs_of_each_method(records)[method]
    counts = np.sum([run["confusion"] for run in runs], axis=0)
    classes = runs[0]["data"]["classes"]
    names = [*map(plain, classes)] if len(classes) <= MOST_NAMED_CLASSES else False
    side = min(2.6 + 0.2 * len(classes), 8)
    figure, (axis,) = panels(height=side, width=side + 1.2)
    counts_fit = len(classes) <= 2 * figure.get_figwidth()
    sns.heatmap(
        counts / counts.sum(axis=1, keepdims=True).clip(1), ax=axis, vmin=0, vmax=1, cmap="Blues",
        annot=counts if counts_fit else None, fmt="d", annot_kws={"size": 6.5},
        xticklabels=names, yticklabels=names, cbar_kws={"label": "Share of the true class"},
    )  # fmt: skip
    axis.tick_params(axis="y", rotation=0)
    axis.set(xlabel="Predicted class", ylabel="True class")
    headline(figure, f"{method_name(method)}: test images, summed over {len(runs)} seeds")
    return figure


def balance(counts: Any, classes: Sequence[str]) -> Figure:
    figure, (axis,) = panels(height=0.8 + 0.17 * min(len(classes), MOST_NAMED_CLASSES))
    bars = axis.barh(range(len(classes)), counts, color="#0072B2")
    if len(classes) <= MOST_NAMED_CLASSES:
        axis.bar_label(bars, padding=2)
        axis.set_yticks(range(len(classes)), [*map(plain, classes)])
    axis.set(xlabel="Images", ylabel="Class", ylim=(len(classes) - 0.4, -0.6))
    return figure


def roc(records: Sequence[Record]) -> Figure:
    """Each method's ROC curve on the test images, as a mean over its seeds."""
    figure, (axis,) = panels(height=3.4, width=5.4)
    for method, runs in runs_of_each_method(records).items():
        found = np.mean([run["roc"] for run in runs], axis=0)
        axis.plot(np.linspace(0, 1, len(found)), found, **line(method))
    axis.axline((0, 0), (1, 1), color="#BBBBBB", linewidth=0.7)
    axis.set(xlabel="False-positive rate", ylabel="True-positive rate", xlim=(0, 1), ylim=(0, 1))
    axis.set_title(plain(f"Finding {records[0]['data']['classes'][1]}: mean over the test folds"))
    shared_legend(figure, [axis])
    return figure


def spectra(variances: Mapping[str, Any]) -> Figure:
    """Eigenvalues, largest first, as shares of their sum."""
    figure, (axis,) = panels(height=2.3, width=5)
    for (label, values), colour in zip(
        variances.items(), sns.color_palette("colorblind"), strict=False
    ):
        shares = np.asarray(values) / np.sum(np.asarray(values))
        axis.semilogy(range(1, len(shares) + 1), shares, marker=".", color=colour, label=label)
    axis.set(xlabel="Direction, by falling eigenvalue", ylabel="Share of the total")
    axis.xaxis.set_major_locator(MaxNLocator(integer=True))
    shared_legend(figure, [axis])
    return figure
