"""What `initialize` costs: beside the `lsuv` package, by depth, and in memory on VGG-16."""

from functools import partial

import click
import torch
from lsuv import lsuv_with_singlebatch
from torch import Tensor, nn
from torchvision import models

import datainit
from benchmarks.measure import in_new_process, in_turns, show, timed
from benchmarks.photos import photo_batch


def labelled(count: int, side: int) -> tuple[Tensor, Tensor]:
    return photo_batch(count, side) / 255, torch.arange(count) % 10


def beside_lsuv(name: str, count: int, rounds: int) -> list[object]:
    model, batch = models.get_model(name), labelled(count, 64)
    with torch.no_grad():
        seconds = in_turns(
            {
                "forward": lambda: model(batch[0]),
                "lsuv": lambda: lsuv_with_singlebatch(model, batch[0], verbose=False),
                "eigen": lambda: datainit.initialize(model, batch),
            },
            rounds,
        )
    times = [f"{value:.2f} s" for value in seconds.values()]
    return [name, count, *times, f"{seconds['lsuv'] / seconds['eigen']:.1f}×"]


def vgg(method: str) -> tuple[float, int]:
    seconds, report = timed(datainit.initialize, models.vgg16(), labelled(128, 224), method)
    return seconds, report.samples


@click.command(help=__doc__)
@click.option("--rounds", default=3)
def main(rounds: int) -> None:
    rows = [beside_lsuv("resnet18", 128, rounds), beside_lsuv("resnet50", 64, rounds)]
    show(["Model", "Images of 64×64", "One forward pass", "lsuv", "eigen", "Ratio"], rows)

    features = torch.randn(128, 32, 16, 16)
    stacks = {
        str(depth): nn.Sequential(
            *(m for _ in range(depth) for m in (nn.Conv2d(32, 32, 3, 1, 1), nn.ReLU()))
        )
        for depth in (8, 16, 32)
    }
    seconds = in_turns({n: partial(datainit.initialize, m, features) for n, m in stacks.items()})
    show(["Convolutions", "eigen"], [[depth, f"{s:.2f} s"] for depth, s in seconds.items()])

    rows = []
    for method in ("eigen", "statistics"):
        (taken, samples), peak = in_new_process(vgg, method)
        rows.append([method, samples, f"{taken:.0f} s", f"{peak:.1f} GB"])
    show(["VGG-16 at 224×224", "Images used", "Time", "Peak memory"], rows)


if __name__ == "__main__":
    main()
