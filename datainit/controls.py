"""What a heatmap is worth: against random weights, by deletion, and on a known object."""

import copy
import math
from typing import Any

import torch
from scipy.stats import rankdata
from torch import Tensor, nn
from torch.nn import functional as F

from datainit.heatmaps import heatmap
from datainit.initializers.initialize import initialize
from datainit.modules import as_input
from datainit.seeding import generator
from datainit.training.loop import predict

DELETION_STEPS = 10
RANDOM_GRID = 8  # As coarse as a Grad-CAM map: deleting scattered pixels would add noise instead.


def measure(model: nn.Module, images: Tensor, masks: Tensor | None, seed: int) -> dict[str, Any]:
    """The controls for Grad-CAM maps of the predicted class, as means over the images."""
    predicted = predict(model, images).argmax(1)
    maps = heatmap(model, images, predicted)
    blobs = random_maps(maps.shape, seed)
    # Many pixels of a map are exactly zero, and must not be deleted in reading order.
    orders = {"heat": maps.double() + 1e-9 * blobs, "random": blobs}
    orders["centre"] = centre_maps(maps.shape)
    found = {
        "empty": (~maps.flatten(1).any(1)).double().mean().item(),
        "similarity": similarity(maps, heatmap(randomised(model, images, seed), images, predicted)),
        "deletion": {
            name: deletion_curve(model, images, predicted, order) for name, order in orders.items()
        },
    }
    if masks is not None:
        found |= {"on_object": share_on(maps, masks), "object_area": masks.double().mean().item()}
    return found


def randomised(model: nn.Module, images: Tensor, seed: int = 0) -> nn.Module:
    """A copy with He's random weights, other than those that a run of this seed starts from."""
    twin = copy.deepcopy(model)
    initialize(twin, images, "he", seed + 1_000_000)
    return twin


def similarity(maps: Tensor, others: Tensor) -> float:
    """The mean rank correlation of two maps of one image, over the pairs with no empty map."""
    ranks = [torch.from_numpy(rankdata(side.flatten(1), axis=1)) for side in (maps, others)]
    first, second = (side - side.mean(1, keepdim=True) for side in ranks)
    return ((first * second).sum(1) / (first.norm(dim=1) * second.norm(dim=1))).nanmean().item()


def deletion_curve(model: nn.Module, images: Tensor, targets: Tensor, order: Tensor) -> list[float]:
    """The target's probability as pixels turn to the image's median colour, highest order first."""
    pixels = as_input(images)
    fill = pixels.flatten(2).median(2).values[..., None, None]
    turn = order.flatten(1).argsort(dim=1, descending=True, stable=True).argsort(dim=1)
    curve = []
    for step in range(DELETION_STEPS + 1):
        gone = (turn < math.ceil(step * turn.shape[1] / DELETION_STEPS)).view_as(order)[:, None]
        shares = predict(model, torch.where(gone, fill, pixels)).softmax(1)
        curve.append(shares.gather(1, targets[:, None]).mean().item())
    return curve


def share_on(maps: Tensor, masks: Tensor) -> float:
    """The mean share of a map's heat that lies in its mask. An empty map counts as an even one."""
    maps = torch.where(maps.flatten(1).any(1)[:, None, None], maps, 1)
    return ((maps * masks).sum((1, 2)) / maps.sum((1, 2))).mean().item()


def random_maps(shape: torch.Size, seed: int) -> Tensor:
    noise = torch.rand(shape[0], 1, RANDOM_GRID, RANDOM_GRID, generator=generator(seed, "deletion"))
    return F.interpolate(noise, shape[1:], mode="bilinear")[:, 0]


def centre_maps(shape: torch.Size) -> Tensor:
    rows, columns = (torch.linspace(-1, 1, side) for side in shape[1:])
    return -rows[:, None].hypot(columns).expand(shape)
