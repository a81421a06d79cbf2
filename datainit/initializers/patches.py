"""The input vectors that a layer multiplies by its weights, sampled without unfolding them all."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

Convolution = nn.Conv1d | nn.Conv2d | nn.Conv3d


def windows(layer: nn.Module, inputs: Tensor) -> Tensor:
    """A view of every patch: (example, *position, channel, *kernel)."""
    if not isinstance(layer, Convolution):
        return inputs if inputs.ndim > 1 else inputs[None]
    return sliding(layer, padded(layer, inputs), layer.stride)


def padded(layer: Convolution, inputs: Tensor) -> Tensor:
    margins = layer._reversed_padding_repeated_twice
    mode = "constant" if layer.padding_mode == "zeros" else layer.padding_mode
    return F.pad(inputs, margins, mode) if any(margins) else inputs


def sliding(layer: Convolution, inputs: Tensor, stride: tuple[int, ...]) -> Tensor:
    for axis, (size, gap) in enumerate(zip(layer.kernel_size, layer.dilation, strict=True)):
        inputs = inputs.unfold(axis + 2, gap * (size - 1) + 1, stride[axis])[..., ::gap]
    return inputs.movedim(1, len(stride) + 1)


def sample_patches(
    layer: nn.Module, inputs: Tensor, count: int, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Up to `count` patches as rows, spread evenly over the examples, and each one's example."""
    view = windows(layer, inputs)
    grid = view.shape[1 : inputs.ndim - 1]
    examples, positions = len(view), math.prod(grid)
    if examples * positions <= count:
        example = torch.arange(examples).repeat_interleave(positions)
        position = torch.arange(positions).repeat(examples)
    else:
        example = torch.arange(count) * examples // count
        position = torch.randint(positions, (count,), generator=generator)
    index = [example]
    for size in reversed(grid):
        index.insert(1, position % size)
        position = position // size
    rows = view[tuple(index)].flatten(1).cpu()
    return rows if rows.dtype == torch.float64 else rows.float(), example
