"""Wall time to one CIFAR-10 accuracy: `initialize` and `train` beside the usual script.

The usual script has a DataLoader, PyTorch's default initialization, 600 steps and the learning rate
that the published step-ratio study chose for it. We get the shortest of that study's `eigen`
budgets whose mean validation accuracy there is at least as high.
"""

from pathlib import Path
from statistics import mean

import click
import torch

import datainit
from benchmarks import usual
from benchmarks.measure import show, timed
from datainit import models, summary
from datainit.data.datasets import load_dataset
from datainit.data.splits import split
from datainit.experiments import records
from datainit.experiments.designs import SHORT_BUDGET


@click.command(help=__doc__)
@click.option("--data", type=Path, default="data")
@click.option("--seeds", default=3)
def main(data: Path, seeds: int) -> None:
    cifar = load_dataset("cifar10", data)
    training, _, test = map(cifar.pair, split(cifar))
    pictures = usual.Pictures(*training)
    runs = summary.runs_table(records.published("step-ratio"))
    tuned = runs.groupby(["network", "method", "steps"])[["lr", "val", "width"]].mean()

    def theirs(model: torch.nn.Module, steps: int, lr: float, seed: int) -> None:
        usual.plain_loop(model, usual.from_loader(pictures), steps, lr)

    def ours(model: torch.nn.Module, steps: int, lr: float, seed: int) -> None:
        datainit.initialize(model, training, seed=seed)
        datainit.train(model, training, steps=steps, lr=lr, seed=seed, device="cpu", progress=False)

    table = []
    for network in ("convnet", "resnet"):
        rival, budgets = tuned.loc[network, "torch", SHORT_BUDGET], tuned.loc[network, "eigen"]
        budget = int(budgets.index[budgets["val"] >= rival["val"]].min())
        sides = [(theirs, SHORT_BUDGET, rival["lr"]), (ours, budget, budgets.at[budget, "lr"])]
        found: list[list[tuple[float, float]]] = [[], []]
        for seed in range(seeds):
            for results, (run, steps, lr) in zip(found, sides, strict=True):
                torch.manual_seed(seed)
                model = models.build(network, training[0], 10, int(rival["width"]))
                results.append(
                    (timed(run, model, steps, lr, seed)[0], usual.accuracy(model, *test))
                )
        (slow, target), (fast, reached) = (map(mean, zip(*side, strict=True)) for side in found)
        table.append(
            [
                network,
                f"{slow:.1f} s to {target:.3f}",
                f"{fast:.1f} s to {reached:.3f}",
                budget,
                f"{slow / fast:.1f}×",
            ]
        )
    show(["Network", "Usual script", "datainit", "Its steps", "Ratio"], table)


if __name__ == "__main__":
    main()
