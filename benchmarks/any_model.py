"""`eigen` on models that it was not developed on.

Narrow versions train from `eigen` and from their own default, on the bundled digits or on
scikit-learn's bundled tables. With --full-size, the real torchvision models are checked for finite
outputs and gradients instead.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import click
import joblib
import torch
from sklearn.datasets import load_diabetes, load_digits
from tabulate import tabulate
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision import models as vision
from torchvision.models.convnext import CNBlockConfig
from torchvision.models.efficientnet import MBConvConfig

import datainit
from datainit.data.datasets import load_dataset
from datainit.experiments.arms import WIDEST_SEARCH, best_rate
from datainit.summary import interval

STEPS, BATCH, SEEDS = 60, 32, 3
FULL_SIZE = ["resnet50", "vgg16", "densenet121", "mobilenet_v2", "mobilenet_v3_large"]
FULL_SIZE += ["efficientnet_b0", "convnext_tiny", "vit_b_16"]


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down, self.middle, self.merge = self.block(3, 8), self.block(8, 16), self.block(16, 8)
        self.up, self.head = nn.ConvTranspose2d(16, 8, 2, 2), nn.Conv2d(8, 2, 1)

    @staticmethod
    def block(inputs: int, outputs: int) -> nn.Module:
        first, second = nn.Conv2d(inputs, outputs, 3, 1, 1), nn.Conv2d(outputs, outputs, 3, 1, 1)
        return nn.Sequential(first, nn.ReLU(), second, nn.ReLU())

    def forward(self, images: Tensor) -> Tensor:
        fine = self.down(images)
        coarse = self.up(self.middle(F.max_pool2d(fine, 2)))
        return self.head(self.merge(torch.cat([fine, coarse], 1)))


def resnet() -> nn.Module:
    model = vision.resnet18(num_classes=10)
    model.layer3, model.layer4, model.fc = nn.Identity(), nn.Identity(), nn.Linear(128, 10)
    return model


def vgg() -> nn.Module:
    model = vision.VGG(vision.vgg.make_layers([8, "M", 16, "M", 32, 32, "M", 32, 32]), 10)
    model.avgpool = nn.Identity()
    model.classifier = nn.Sequential(nn.Linear(512, 64), nn.ReLU(), nn.Dropout(), nn.Linear(64, 10))
    return model


def mlp(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, outputs)
    )


def signal() -> nn.Module:
    stages = [(nn.Conv1d(i, 32, 5, 2, 2), nn.ReLU()) for i in (32, 32)]
    return nn.Sequential(*stages[0], *stages[1], nn.Flatten(), nn.Linear(256, 10))


BLOCKS = [(1, 16, 1, 1), (4, 24, 2, 2), (4, 32, 2, 2)]
MODELS: dict[str, tuple[str, Callable[[], nn.Module]]] = {
    "ResNet": ("images", resnet),
    "VGG": ("images", vgg),
    "DenseNet": ("images", lambda: vision.DenseNet(8, (2, 2, 2), 16, num_classes=10)),
    "MobileNetV2": ("images", lambda: vision.MobileNetV2(10, 1.0, [list(b) for b in BLOCKS])),
    "EfficientNet": (
        "images",
        lambda: vision.EfficientNet(
            [
                MBConvConfig(t, 3, s, i, o, n)
                for i, (t, o, n, s) in zip([16, 16, 24], BLOCKS, strict=True)
            ],
            0.2,
            num_classes=10,
        ),
    ),
    "ConvNeXt": (
        "images",
        lambda: vision.ConvNeXt(
            [CNBlockConfig(16, 32, 2), CNBlockConfig(32, None, 2)], num_classes=10
        ),
    ),
    "ViT": ("images", lambda: vision.VisionTransformer(32, 8, 2, 2, 32, 64, num_classes=10)),
    "U-Net, segmentation": ("masks", UNet),
    "1-d network": ("signals", signal),
    "MLP on a table": ("table", lambda: mlp(64, 10)),
    "MLP, regression": ("regression", lambda: mlp(10, 1)),
}


@cache
def task(name: str) -> list[tuple[Tensor, Tensor]]:
    """Training, validation and test pairs."""
    random = torch.Generator().manual_seed(0)
    if name in ("table", "regression"):
        inputs, targets = map(
            torch.tensor, (load_digits if name == "table" else load_diabetes)(return_X_y=True)
        )
        inputs = ((inputs - inputs.mean(0)) / inputs.std(0).clamp(min=1e-6)).float()
        if name == "regression":
            targets = (targets / targets.std()).float()[:, None]
    else:
        digits = load_dataset("mnist-sample")
        inputs, targets = F.pad(digits.images[:3000] / 255, [2] * 4), digits.labels[:3000]
        if name == "masks":  # Find the strokes under heavy noise.
            inputs = F.avg_pool2d(inputs, 2)
            targets = (inputs[:, 0] > 0.4).long()
            inputs = inputs + torch.randn(len(inputs), 3, 16, 16, generator=random)
        inputs = inputs[:, 0] if name == "signals" else inputs.expand(-1, 3, -1, -1)
    parts = torch.randperm(len(inputs), generator=random).tensor_split(6)
    return [(inputs[rows], targets[rows]) for rows in (torch.cat(parts[2:]), *parts[:2])]


def losses(name: str, start: str, lr: float, seed: int) -> list[float]:
    """Validation and test loss, after a user's own loop: Adam and a one-cycle schedule."""
    torch.manual_seed(seed)
    (inputs, targets), *held_out = task(MODELS[name][0])
    model = MODELS[name][1]()
    loss: Any = F.mse_loss if targets.is_floating_point() else F.cross_entropy
    if start == "eigen":
        datainit.initialize(model, (inputs, targets), seed=seed)
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 0.3  # So that the running statistics keep up with so short a run.
    optimizer = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, lr, total_steps=STEPS)
    for rows in torch.randint(len(inputs), (STEPS, BATCH)):
        optimizer.zero_grad()
        loss(model(inputs[rows]), targets[rows]).backward()
        optimizer.step()
        schedule.step()
    with torch.no_grad():
        return [loss(model.eval()(x), y).nan_to_num(torch.inf).item() for x, y in held_out]


def tuned(name: str, start: str) -> list[float]:
    """The test loss of each seed, at the rate that the first seed's validation loss picks."""
    found = {lr: losses(name, start, lr, 0) for lr in (4e-3, 8e-3, 16e-3)}
    while True:
        best = best_rate({lr: -both[0] for lr, both in found.items()})
        if min(found) < best < max(found) or len(found) == WIDEST_SEARCH:
            return [
                found[best][1],
                *(losses(name, start, best, seed)[1] for seed in range(1, SEEDS)),
            ]
        beyond = best / 2 if best == min(found) else best * 2
        found[beyond] = losses(name, start, beyond, 0)


def check_full_size(name: str) -> list[object]:
    photos = F.interpolate(task("images")[0][0][:34], 224, mode="bilinear")
    labels, model = task("images")[0][1][:34], vision.get_model(name)
    report = datainit.initialize(model, (photos[:32], labels[:32]))
    F.cross_entropy(output := model(photos[32:]), labels[32:]).backward()
    finite = all(x.isfinite().all() for x in [output, *(w.grad for w in model.parameters())])
    done = sum(row.action == "set" for row in report)
    return [name, report.samples, f"{done} of {len(report)}", f"{output.std():.2g}", finite]


@click.command(help=__doc__)
@click.argument("names", nargs=-1)
@click.option("--full-size", is_flag=True)
@click.option("--jobs", default=-1)
def main(names: tuple[str, ...], full_size: bool, jobs: int) -> None:
    if full_size:
        heads = ["Model", "Sample", "Layers set", "Output deviation", "Finite"]
        print(tabulate(map(check_full_size, names or FULL_SIZE), heads, "github"))
        return
    chosen = names or list(MODELS)
    work = (joblib.delayed(tuned)(name, start) for name in chosen for start in ("own", "eigen"))
    found = torch.tensor(joblib.Parallel(jobs)(work)).view(-1, 2, SEEDS)
    rows = [
        [name, f"{own.mean():.3f}", f"{ours.mean():.3f}", f"{interval((ours - own).tolist()):+.3f}"]
        for name, (own, ours) in zip(chosen, found, strict=True)
    ]
    heads = ["Model", "Test loss, own default", "Test loss, eigen", "Difference [95%]"]
    print(tabulate(rows, heads, "github", disable_numparse=True))


if __name__ == "__main__":
    main()
