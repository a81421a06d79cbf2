"""Grad-CAM for 256 images, beside the `grad-cam` package (the `bench` extra), at the same layer."""

import numpy as np
import torch
from pytorch_grad_cam import GradCAM
from torch import nn
from torchvision.models import resnet18

import datainit
from benchmarks.measure import in_turns, show
from benchmarks.photos import photo_batch
from datainit import models


def compare(name: str, model: nn.Module, layer: str, images: torch.Tensor) -> list[object]:
    def theirs() -> np.ndarray:
        with GradCAM(model, [model.get_submodule(layer)]) as cam:
            return np.concatenate([cam(batch, None) for batch in images.split(32)])

    seconds = in_turns(
        {"theirs": theirs, "ours": lambda: datainit.heatmap(model, images, layer=layer)}
    )
    times = [f"{value:.2f} s" for value in seconds.values()]
    return [name, *times, f"{seconds['theirs'] / seconds['ours']:.1f}×"]


if __name__ == "__main__":
    small, large = photo_batch(256, 32) / 255, photo_batch(256, 128) / 255
    rows = [
        compare("resnet, 32×32", models.build("resnet", small, 10), "15", small),
        compare("ResNet-18, 128×128", resnet18(), "layer4", large),
    ]
    show(["Model", "grad-cam", "datainit", "Ratio"], rows)
