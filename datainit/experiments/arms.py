"""An arm of a study: one configuration, its search for a learning rate, and its seeds."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from datainit.experiments.records import Record
from datainit.experiments.run import Run

UNBALANCED = 1.5  # The largest class over the smallest.
BARELY_ABOVE_CHANCE = 1.1
WIDEST_SEARCH = 12  # Rates in one search. Beyond this, nothing is learning at any rate.


def metric_of(record: Record) -> str:
    """AUC for two classes; for more, accuracy, which is balanced if the classes are not."""
    counts = record["data"]["counts"]
    if len(counts) == 2:
        return "auc"
    return "balanced_accuracy" if max(counts) > UNBALANCED * min(counts) else "accuracy"


def merit(record: Record) -> float:
    """The validation score that a learning rate is chosen by.

    Guessing counts as a divergence, so that the search goes on to lower rates. An AUC is the
    exception, since it can be good with every prediction on one side.
    """
    metric = metric_of(record)
    score, status = record["val"].get(metric), record["status"]
    if status == "diverged" or score is None:
        return -math.inf
    guessing = status == "collapsed" or score < BARELY_ABOVE_CHANCE / len(record["data"]["counts"])
    return -math.inf if guessing and metric != "auc" else score


def best_rate(merits: dict[float, float]) -> float:
    """Among ties, the rate nearest the middle of the search; the lowest if all failed."""
    rates = sorted(merits)
    if max(merits.values()) == -math.inf:
        return rates[0]
    return max(rates, key=lambda rate: (merits[rate], -abs(2 * rates.index(rate) - len(rates) + 1)))


@dataclass(frozen=True)
class Arm:
    run: Run
    seeds: int = 3
    tuned: bool = True
    grid: tuple[float, ...] = (0.5, 1, 2)  # Multiples of `run.lr`, rising by one factor.

    def plan(self, result: Callable[[Run], Record | None]) -> tuple[list[Run], int]:
        """The runs that the results so far call for, and how many more will at least follow.

        The search tries the grid on the first seed, and extends it at either end until the
        best rate has a worse one on each side. The other seeds then run at that rate.
        """
        rates = [self.run.lr * multiple for multiple in (self.grid if self.tuned else [1])]
        best, factor = self.run.lr, self.grid[1] / self.grid[0]
        while self.tuned:
            found = {rate: result(replace(self.run, lr=rate)) for rate in rates}
            merits = {rate: merit(record) for rate, record in found.items() if record}
            if len(merits) < len(rates):
                return [replace(self.run, lr=rate) for rate in rates], self.seeds - 1
            best = best_rate(merits)
            if best not in (rates[0], rates[-1]) or len(rates) == WIDEST_SEARCH:
                break
            rates = [best / factor, *rates] if best == rates[0] else [*rates, best * factor]
        repeats = [replace(self.run, lr=best, seed=seed) for seed in self._later_seeds()]
        return [replace(self.run, lr=rate) for rate in rates] + repeats, 0

    def _later_seeds(self) -> range:
        return range(self.run.seed + 1, self.run.seed + self.seeds)
