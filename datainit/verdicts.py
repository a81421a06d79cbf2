"""Each claim's measure and threshold, and the one rule that turns them into a verdict."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from datainit import summary
from datainit.experiments.records import Record
from datainit.labels import DATASET_NAMES, method_name
from datainit.summary import Interval

REPRODUCED, NOT_REPRODUCED = "reproduced", "not reproduced in our setup"
INCONCLUSIVE = "inconclusive"
FEWEST_SEEDS = 3
MOST_SIMILARITY = 0.5
MARGIN = 0.02  # The least difference that matters: in area, share of heat or accuracy.
CONTROL_ORDERS = {"random": "random", "centre": "centre-first"}


class Claim(NamedTuple):
    subject: str
    measure: str
    values: Sequence[float] | pd.Series  # One for each seed.
    threshold: float
    above: bool = True
    paper: str = ""  # What the paper reports.

    @property
    def found(self) -> Interval:
        return summary.interval(self.values)

    @property
    def verdict(self) -> str:
        """Which side of the threshold the whole 95% interval lies on, if either."""
        over, under = self.found.low > self.threshold, self.found.high < self.threshold
        if len(self.values) < FEWEST_SEEDS or not (over or under):
            return INCONCLUSIVE
        return REPRODUCED if over == self.above else NOT_REPRODUCED


def map_measures(records: Sequence[Record]) -> pd.DataFrame:
    """One row for each chosen run. One that diverged has no maps, and its measures are NaN."""
    rows = []
    for record in summary.at_chosen_rates(records):
        maps = dict(record.get("maps") or {})
        curves = maps.pop("deletion", {})
        areas = {order: np.trapezoid(ys, dx=1 / (len(ys) - 1)) for order, ys in curves.items()}
        accuracies = {side: record[side].get("accuracy") for side in ("val", "test")}
        rows.append(record["config"] | maps | areas | accuracies)
    return pd.DataFrame(rows)


def _by_dataset(records: Sequence[Record]) -> dict[str, pd.DataFrame]:
    """Each seed's measures on the paper's datasets, averaged over the initializers."""
    measures = map_measures(records).query("dataset != 'clutter'")
    columns = ["similarity", "heat", *CONTROL_ORDERS]
    return {
        DATASET_NAMES[name]: runs.groupby("seed")[columns].mean()
        for name, runs in measures.groupby("dataset")
    }


def dependence(records: Sequence[Record]) -> list[Claim]:
    """The maps depend on what was learned: those from random weights are unlike them."""
    measure = "Rank correlation with random weights' maps"
    return [
        Claim(name, measure, list(seeds["similarity"]), MOST_SIMILARITY, above=False)
        for name, seeds in _by_dataset(records).items()
    ]


def faithfulness(records: Sequence[Record]) -> list[Claim]:
    """Deleting the hottest pixels first lowers the prediction sooner than a control order does."""
    return [
        Claim(name, f"Deletion area: {text} less hottest-first", list(gaps), MARGIN)
        for name, seeds in _by_dataset(records).items()
        for order, text in CONTROL_ORDERS.items()
        for gaps in [seeds[order] - seeds["heat"]]
    ]


def attention(records: Sequence[Record]) -> list[Claim]:
    """§3: from a data-dependent start, a network heeds the object more than from He's."""
    runs = map_measures(records).query("dataset == 'clutter'")
    measures = {"on_object": "Share of heat on the digit", "test": "Accuracy on new backgrounds"}
    return [
        Claim(method_name(method), f"{text}, less He's", list(seeds[method] - seeds["he"]), MARGIN)
        for method in ("statistics", "eigen")
        for column, text in measures.items()
        for seeds in [runs.pivot(index="seed", columns="method", values=column)]
    ]


def table(claims: Sequence[Claim]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Subject": claim.subject,
            **({"Paper": claim.paper} if claim.paper else {}),
            "Measure": claim.measure,
            "Seeds": len(claim.values),
            "Ours [95%]": format(claim.found, "+.3f" if " less " in claim.measure else ".3f"),
            "Needs": f"{'over' if claim.above else 'under'} {claim.threshold:g}",
            "Verdict": claim.verdict,
        }
        for claim in claims
    )
