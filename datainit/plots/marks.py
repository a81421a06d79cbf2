"""The ways in which charts draw an interval."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from datainit import summary
from datainit.labels import method_name
from datainit.plots.style import line


def bar(axis: Any, row: float, value: summary.Interval, colour: str) -> None:
    axis.plot([value.low, value.high], [row, row], color=colour)
    axis.plot(value.mean, row, "o", color=colour, markersize=4)


def band(axis: Any, across: ArrayLike, values: np.ndarray, style: Mapping[str, Any]) -> None:
    """The mean of the rows of `values`, inside its interval."""
    mean, low, high = np.array([*map(summary.interval, values.T)]).reshape(-1, 3).T
    axis.plot(across, mean, **style)
    axis.fill_between(across, low, high, color=style["color"], alpha=0.13, linewidth=0)


def by_method(axis: Any, runs: pd.DataFrame, column: str, methods: Sequence[str]) -> None:
    """A row for each method, with a tick for each seed and a bar for their mean."""
    for row, method in enumerate(methods):
        values, colour = runs.loc[runs["method"] == method, column], line(method)["color"]
        bar(axis, row, summary.interval(values), colour)
        axis.plot(values, [row] * len(values), "|", color=colour, alpha=0.6)
    axis.set_yticks(range(len(methods)), [*map(method_name, methods)])
    axis.set_ylim(len(methods) - 0.5, -0.5)
    axis.grid(axis="x", alpha=0.4)
