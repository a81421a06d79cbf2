"""Images a second: `datainit.train` beside a hand-written loop, from the same weights.

On a CPU the rival is a plain fp32 loop over tensors in memory. On CUDA it is the usual script, with
a DataLoader. It uses CIFAR-10 where that is present, else the bundled digits at the same size.
"""

import copy
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click
import torch
from torch.nn import functional as F

import datainit
from benchmarks import usual
from benchmarks.measure import show, timed
from datainit import models
from datainit.data.catalogue import is_present
from datainit.data.datasets import load_dataset
from datainit.data.splits import split
from datainit.training.hardware import pick_precision

LR = 2e-3
SCORED_IMAGES = 2000


def contenders(training: usual.Pair, device: str) -> dict[str, Callable[..., Any]]:
    def ours(model: torch.nn.Module, steps: int, seed: int, **options: Any) -> None:
        datainit.train(
            model, training, steps=steps, lr=LR, seed=seed, device=device, progress=False, **options
        )

    variants: dict[str, Callable[..., Any]]
    if device == "cuda":
        rival, batches = "Usual script", usual.from_loader(usual.Pictures(*training), cuda=True)
        variants = {"datainit, graph=False": partial(ours, graph=False), "datainit": ours}
    else:
        rival, batches = "Plain fp32 loop", usual.from_memory(training[0] / 255, training[1])
        precisions = {"fp32", pick_precision(torch.device(device))}
        variants = {f"datainit, {p}": partial(ours, precision=p) for p in sorted(precisions)[::-1]}
    return {rival: lambda model, steps, _: usual.plain_loop(model, batches, steps, LR), **variants}


@click.command(help=__doc__)
@click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu")
@click.option("--data", type=Path, default="data")
@click.option("--steps", type=int, help="By default 100 on a CPU and 1,500 on CUDA.")
@click.option("--rounds", default=3)
def main(device: str, data: Path, steps: int | None, rounds: int) -> None:
    name = "cifar10" if device == "cpu" and is_present("cifar10", data) else "mnist-sample"
    images = load_dataset(name, data)
    if name != "cifar10":
        images.images = F.pad(images.images, [2] * 4).repeat(1, 3, 1, 1)
    rows = split(images)
    training, validation = images.pair(rows.train), images.pair(rows.val[:SCORED_IMAGES])
    steps, loops = steps or (1500 if device == "cuda" else 100), contenders(training, device)
    table = []
    for network in ("convnet", "resnet"):
        found: dict[str, list[tuple[float, float]]] = {label: [] for label in loops}
        for seed in range(rounds):
            torch.manual_seed(seed)
            start = models.build(network, training[0], 10, width=32).to(device)
            for label, loop in loops.items():
                loop(copy.deepcopy(start), 4, seed)  # Warms the kernels up.
                seconds, _ = timed(loop, model := copy.deepcopy(start), steps, seed)
                found[label].append(
                    (steps * usual.BATCH / seconds, usual.accuracy(model, *validation))
                )
        speeds = {label: statistics.median(s for s, _ in runs) for label, runs in found.items()}
        for label, runs in found.items():
            ratio = speeds[label] / next(iter(speeds.values()))
            scores = ", ".join(f"{score:.3f}" for _, score in runs)
            table.append([network, label, f"{speeds[label]:,.0f}", f"{ratio:.2f}×", scores])
    hardware = torch.cuda.get_device_name() if device == "cuda" else "CPU"
    print(f"{name}, {steps} steps, {hardware}, {torch.get_num_threads()} threads")
    show(["Network", "Loop", "Images/s", "Ratio", "Accuracy of each seed"], table)


if __name__ == "__main__":
    main()
