"""Summaries as tables for reading, in which users' text stays text."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import pandas as pd
from tabulate import tabulate

from datainit import summary, verdicts
from datainit.experiments.recipes import RECIPES
from datainit.experiments.records import Record
from datainit.labels import DATASET_NAMES, METRIC_NAMES, NETWORK_NAMES, OPTIMIZER_NAMES, method_name


def ranking(records: Sequence[Record], against: str = "") -> pd.DataFrame:
    rows = summary.ranking(records, against)
    score = METRIC_NAMES[summary.metric_of(records[0])]
    reference = method_name(against or rows["method"][0])
    return pd.DataFrame(
        {
            "Method": rows["method"].map(method_name),
            "Learning rate": rows["lr"].map("{:g}".format),
            "Seeds": rows["seeds"],
            "Diverged or collapsed": rows["failed"],
            f"Test {score} [95%]": rows["score"].map(format),
            f"Less {reference} [95%]": [
                "" if gap is None else format(gap, "+.3f") for gap in rows["difference"]
            ],
        }
    )


def step_ratios(records: Sequence[Record]) -> pd.DataFrame:
    rows = summary.step_ratios(records).sort_values("budget", kind="stable")
    return pd.DataFrame(
        {
            "Network": rows["network"].map(NETWORK_NAMES),
            "Best baseline": rows["baseline"].map(method_name),
            "Its steps": rows["budget"],
            "Its test accuracy": rows["accuracy"].map("{:.3f}".format),
            "eigen's steps": rows["eigen steps"],
            "Step ratio": rows["bound"] + rows["ratio"].map("{:.2f}×".format),
            "Range over seeds": [
                f"{low:.1f}–{high:.1f}" for low, high in rows[["lowest", "highest"]].to_numpy()
            ],
        }
    )


def gains(records: Sequence[Record], path: Sequence[str]) -> pd.DataFrame:
    """The test score that each method of `path` adds to the one before, on each network."""
    columns = {"Change": [*map(method_name, path[1:])]}
    for network, runs in summary.runs_table(records).groupby("network"):
        gaps = [summary.paired(runs, new, old) for old, new in pairwise(path)]
        columns[f"{NETWORK_NAMES[network]} [95%]"] = [format(gap, "+.3f") for gap in gaps]
    return pd.DataFrame(columns)


def margins(records: Sequence[Record]) -> pd.DataFrame:
    rows = summary.margins(records)
    return pd.DataFrame(
        {
            "Dataset": rows["dataset"].map(DATASET_NAMES),
            "Optimizer": rows["optimizer"].map(OPTIMIZER_NAMES),
            "Test metric": rows["metric"].map(METRIC_NAMES),
            "Best baseline": rows["baseline"].map(method_name),
            "Its score": rows["baseline score"].map("{:.3f}".format),
            "eigen": rows["eigen score"].map("{:.3f}".format),
            "Difference [95%]": [format(gap, "+.3f") for gap in rows["difference"]],
        }
    )


def recipes(records: Sequence[Record]) -> pd.DataFrame:
    """Each dataset's recipe against its target. The short screening runs are left out."""
    rows = []
    for dataset, runs in summary.runs_table(records).groupby("dataset"):
        runs = runs[runs["steps"] == runs["steps"].max()]
        rival, target = summary.best_baseline(runs), RECIPES[dataset].target
        scores = runs.groupby("method")["test"].apply(summary.interval)
        rows.append(
            {
                "Dataset": f"{DATASET_NAMES[dataset]}, {METRIC_NAMES[runs['metric'].iloc[0]]}",
                "Target": f"{target:g}, {'met' if scores['eigen'].mean >= target else 'missed'}",
                "eigen [95%]": format(scores["eigen"], ".4f"),
                "Best baseline": f"{method_name(rival)}, {scores[rival].mean:.4f}",
                "Difference [95%]": format(summary.paired(runs, "eigen", rival), "+.4f"),
            }
        )
    return pd.DataFrame(rows)


def networks(records: Sequence[Record]) -> pd.DataFrame:
    """The networks behind the heatmaps: how good they are, and how often they give no map."""
    runs = summary.runs_table(records).assign(empty=verdicts.map_measures(records)["empty"])
    return pd.DataFrame(
        {
            "Dataset": DATASET_NAMES[dataset],
            "Method": method_name(method),
            "Seeds": len(own),
            "Diverged or collapsed": int((own["status"] != "ok").sum()),
            "Test metric": METRIC_NAMES[own["metric"].iloc[0]],
            "Score [95%]": format(summary.interval(own["test"]).within_unit_range()),
            "Empty maps": f"{own['empty'].mean():.0%}",
        }
        for (dataset, method), own in runs.groupby(["dataset", "method"])
    )


def escaped(text: object) -> str:
    """Text that Markdown, HTML and JupyterLab's mathematics all show as it is."""
    one_line = " ".join(str(text).split())
    return re.sub(r"([\\`*_|$&~]|<(?! )|\](?=\())", r"\\\1", one_line)


def as_markdown(table: pd.DataFrame) -> str:
    rows = table.map(escaped).to_numpy().tolist()
    return tabulate(rows, [*map(escaped, table.columns)], "github", disable_numparse=True)


def as_latex(table: pd.DataFrame) -> str:
    styled = table.style.format(str, escape="latex").format_index(escape="latex", axis="columns")
    text = styled.hide().to_latex(hrules=True)
    for sign, command in {"≥": r"$\geq$", "<": "$<$", ">": "$>$", "×": r"$\times$"}.items():
        text = text.replace(sign, command)
    return text


def as_csv(table: pd.DataFrame) -> str:
    def inert(cell: object) -> object:  # A spreadsheet would run "=..." as a formula.
        is_formula = isinstance(cell, str) and not re.fullmatch(r"[-+\d.,\[\] ]*", cell)
        return f"'{cell}" if is_formula and str(cell)[0] in "=+-@\t\r" else cell

    return table.map(inert).rename(columns=inert).to_csv(index=False, lineterminator="\n")


def save(table: pd.DataFrame, stem: Path) -> list[Path]:
    """Write the table as Markdown, CSV and LaTeX."""
    renderers = {".md": as_markdown, ".csv": as_csv, ".tex": as_latex}
    for suffix, render in renderers.items():
        stem.with_suffix(suffix).write_text(render(table).rstrip() + "\n", "utf-8", newline="\n")
    return [stem.with_suffix(suffix) for suffix in renderers]
