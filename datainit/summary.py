"""From run records to means, intervals and step ratios. Needs no torch."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from datainit.experiments.arms import best_rate, merit, metric_of
from datainit.experiments.records import Record

CONFIDENCE = 0.95
CHANCE_AUC = 0.5


class Interval(NamedTuple):
    mean: float
    low: float
    high: float

    def within_unit_range(self) -> "Interval":
        return Interval(*np.clip(self, 0, 1).tolist())

    def __format__(self, spec: str) -> str:
        spec = spec or ".3f"
        bounds = "" if math.isnan(self.low) else f" [{self.low:{spec}}, {self.high:{spec}}]"
        return f"{self.mean:{spec}}{bounds}"


def interval(values: ArrayLike) -> Interval:
    """The mean and its 95% Student interval, which is NaN for a single value."""
    sample = np.asarray(values, float)
    mean, count = float(sample.mean()), len(sample)
    if count < 2:
        return Interval(mean, math.nan, math.nan)
    half = float(stdtrit(count - 1, (1 + CONFIDENCE) / 2) * sample.std(ddof=1) / count**0.5)
    return Interval(mean, mean - half, mean + half)


def at_chosen_rates(records: Sequence[Record]) -> list[Record]:
    """Every seed of each arm, at the learning rate that its first seed's validation chose."""
    arms: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        arms[repr(sorted((record["config"] | {"lr": 0, "seed": 0}).items()))].append(record)
    chosen = []
    for arm in arms.values():
        first = min(record["config"]["seed"] for record in arm)
        rate = best_rate({r["config"]["lr"]: merit(r) for r in arm if r["config"]["seed"] == first})
        kept = [record for record in arm if record["config"]["lr"] == rate]
        chosen += sorted(kept, key=lambda record: record["config"]["seed"])
    return chosen


def runs_table(records: Sequence[Record]) -> pd.DataFrame:
    """One row for each chosen run: its configuration, status and scores. None is dropped."""
    rows = []
    for record in at_chosen_rates(records):
        name = metric_of(record)
        chance = CHANCE_AUC if name == "auc" else 1 / len(record["data"]["classes"])
        scores = {side: record[side].get(name) for side in ("val", "test")}
        scores = {side: chance if score is None else score for side, score in scores.items()}
        rows.append(record["config"] | {"status": record["status"], "metric": name} | scores)
    return pd.DataFrame(rows)


def paired(runs: pd.DataFrame, method: str, other: str) -> Interval:
    """The test score of `method` less that of `other`, seed by seed."""
    scores = runs.pivot(index="seed", columns="method", values="test")
    return interval((scores[method] - scores[other]).dropna())


def ranking(records: Sequence[Record], against: str = "") -> pd.DataFrame:
    """Methods by mean test score, each with its paired difference from `against` or the first."""
    runs = runs_table(records)
    order = runs.groupby("method")["test"].mean().sort_values(ascending=False, kind="stable").index
    against = against or order[0]
    rows = []
    for method in order:
        own = runs[runs["method"] == method]
        rows.append(
            {
                "method": method,
                "lr": own["lr"].iloc[0],
                "seeds": len(own),
                "failed": int((own["status"] != "ok").sum()),
                "score": interval(own["test"]).within_unit_range(),
                "difference": None if method == against else paired(runs, method, against),
            }
        )
    return pd.DataFrame(rows)


def best_baseline(runs: pd.DataFrame) -> str:
    """By mean validation score, among the methods other than `eigen` that ran the most seeds."""
    scores = runs[runs["method"] != "eigen"].groupby("method")["val"].agg(["size", "mean"])
    return str(scores.sort_values(["size", "mean"]).index[-1])


def steps_to_reach(steps: ArrayLike, scores: ArrayLike, target: float) -> tuple[float, str]:
    """The budget from which the scores stay at `target` or above, interpolated in log steps.

    Outside the budgets that were run it is the nearest one, marked "at most" or "over".
    """
    budgets, values = np.asarray(steps, float), np.asarray(scores, float)
    below = np.flatnonzero(values < target)
    if len(below) == 0:
        return float(budgets[0]), "at most"
    if below[-1] == len(values) - 1:
        return float(budgets[-1]), "over"
    pair = slice(below[-1], below[-1] + 2)
    return float(np.exp(np.interp(target, values[pair], np.log(budgets[pair])))), ""


def step_ratios(records: Sequence[Record]) -> pd.DataFrame:
    """For each network and baseline budget: that budget over the steps that `eigen` needs."""
    rows = []
    for network, runs in runs_table(records).groupby("network", sort=False):
        ours = runs[runs["method"] == "eigen"].pivot(index="steps", columns="seed", values="test")
        for budget, rivals in runs[runs["method"] != "eigen"].groupby("steps"):
            rival = best_baseline(rivals)
            targets = rivals[rivals["method"] == rival].set_index("seed")["test"]
            needed, bound = steps_to_reach(ours.index, ours.mean(axis=1), targets.mean())
            by_seed = [
                budget / steps_to_reach(ours.index, ours[seed], target)[0]
                for seed, target in targets.items()
            ]
            rows.append(
                {
                    "network": network,
                    "budget": budget,
                    "baseline": rival,
                    "accuracy": targets.mean(),
                    "eigen steps": round(needed),
                    "ratio": budget / needed,
                    "bound": {"at most": "≥ ", "over": "< ", "": ""}[bound],
                    "lowest": min(by_seed),
                    "highest": max(by_seed),
                }
            )
    return pd.DataFrame(rows)


def margins(records: Sequence[Record]) -> pd.DataFrame:
    """For each dataset and optimizer: `eigen` less the best baseline, paired by seed."""
    rows = []
    for (dataset, optimizer), runs in runs_table(records).groupby(["dataset", "optimizer"]):
        rival = best_baseline(runs)
        means = runs.groupby("method")["test"].mean()
        rows.append(
            {
                "dataset": dataset,
                "optimizer": optimizer,
                "metric": runs["metric"].iloc[0],
                "baseline": rival,
                "baseline score": means[rival],
                "eigen score": means["eigen"],
                "difference": paired(runs, "eigen", rival),
            }
        )
    return pd.DataFrame(rows)
