"""Layer by layer: how large the signal is, how many units are dead, how fast weights move."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from datainit.initializers.patches import sample_patches
from datainit.modules import as_input, in_mode, placement, restoring
from datainit.seeding import generator
from datainit.training.step import class_logits

ALIGNMENT_PATCHES = 2048


def affine_layers(model: nn.Module) -> dict[str, nn.Conv2d | nn.Linear]:
    return {n: m for n, m in model.named_modules() if isinstance(m, nn.Conv2d | nn.Linear)}


def alignment(layer: nn.Conv2d | nn.Linear, inputs: Tensor) -> float:
    """The variance of the filters' responses, over that of random filters of the same norm."""
    drawing = generator(0, "alignment")
    patches = sample_patches(layer, inputs.detach(), ALIGNMENT_PATCHES, drawing)[0].double()
    filters = layer.weight.detach().flatten(1).cpu().double()
    groups = getattr(layer, "groups", 1)
    centred = (patches - patches.mean(0)).unflatten(1, (groups, -1)).transpose(0, 1)
    filters = filters.unflatten(0, (groups, -1))
    expected = centred.square().mean((1, 2)) @ filters.square().sum((1, 2))
    return ((centred @ filters.mT).square().mean(1).sum() / expected).item()


def layer_statistics(model: nn.Module, images: Tensor, labels: Tensor) -> dict[str, list[float]]:
    """For each convolution and dense layer, on one batch:

    `activation`, its output's standard deviation; `dead`, the share of its units that are never
    positive; `weight` and `gradient`, the root mean square of its weights and of their gradient;
    and its `alignment` with its input.
    """
    layers = list(affine_layers(model).values())
    seen: dict[nn.Module, tuple[float, float, float]] = {}

    def observe(layer: Any, inputs: tuple[Tensor], output: Tensor) -> None:
        units = output.detach().movedim(-1 if isinstance(layer, nn.Linear) else 1, 0).flatten(1)
        dead = (units.amax(1) <= 0).float().mean().item()
        seen[layer] = units.std().item(), dead, alignment(layer, inputs[0])

    device, dtype = placement(model)
    with restoring(model), in_mode(model, training=True), torch.enable_grad():
        for layer in layers:
            layer.register_forward_hook(observe)
        logits = class_logits(model(as_input(images.to(device), dtype)))
        loss = F.cross_entropy(logits, labels.to(device))
        weights = [layer.weight for layer in layers if layer in seen and layer.weight.requires_grad]
        gradients = dict(
            zip(weights, torch.autograd.grad(loss, weights, materialize_grads=True), strict=True)
        )
    absent = (math.nan,) * 3  # For a layer that is frozen or never runs.
    return {
        "activation": [seen.get(layer, absent)[0] for layer in layers],
        "dead": [seen.get(layer, absent)[1] for layer in layers],
        "alignment": [seen.get(layer, absent)[2] for layer in layers],
        "weight": [_rms(layer.weight) for layer in layers],
        "gradient": [_rms(gradients.get(layer.weight, torch.tensor(absent))) for layer in layers],
    }


def flat_weights(model: nn.Module) -> list[Tensor]:
    return [
        layer.weight.detach().cpu().double().flatten() for layer in affine_layers(model).values()
    ]


def degrees_turned(before: list[Tensor], after: list[Tensor]) -> list[float]:
    """The angle between each layer's weights at two times; NaN for a layer that began at zero."""
    return [
        (old @ new / (old.norm() * new.norm())).clamp(-1, 1).acos().rad2deg().item()
        for old, new in zip(before, after, strict=True)
    ]


def _rms(values: Tensor) -> float:
    return values.detach().cpu().double().square().mean().sqrt().item()
