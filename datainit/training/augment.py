"""Shifts, flips and blanked squares, drawn for each image and applied to a batch in one gather."""

from collections.abc import Sequence

import torch
from torch import Tensor


def draw_moves(count: int, shift: int, flip: bool, generator: torch.Generator) -> Tensor:
    """One row for each image: rows to shift by, columns to shift by, and 1 to mirror it."""
    shifts = torch.randint(-shift, shift + 1, (count, 2), generator=generator)
    flips = torch.randint(2 if flip else 1, (count, 1), generator=generator)
    return torch.cat([shifts, flips], dim=1)


def draw_squares(count: int, side: int, size: Sequence[int], generator: torch.Generator) -> Tensor:
    """Three more columns of moves: the top, left and side of a square centred on any pixel."""
    corners = [torch.randint(pixels, (count,), generator=generator) - side // 2 for pixels in size]
    return torch.stack([*corners, torch.full((count,), side)], dim=1)


def augment(images: Tensor, moves: Tensor) -> Tensor:
    """Apply `moves` to N×C×H×W images, repeating the edge pixels into the gap.

    A square takes the colour of the image's first pixel.
    """
    count, channels, height, width = images.shape
    rows = torch.arange(height, device=images.device) + moves[:, 0:1]
    columns = torch.arange(width, device=images.device)
    columns = torch.where(moves[:, 2:3] == 1, columns.flip(0), columns) + moves[:, 1:2]
    pixels = rows.clamp(0, height - 1)[:, :, None] * width + columns.clamp(0, width - 1)[:, None]
    if moves.shape[1] > 3:
        down = torch.arange(height, device=images.device) - moves[:, 3:4]
        across = torch.arange(width, device=images.device) - moves[:, 4:5]
        down, across = ((offset >= 0) & (offset < moves[:, 5:6]) for offset in (down, across))
        pixels = pixels.masked_fill(down[:, :, None] & across[:, None], 0)
    index = pixels.view(count, 1, -1).expand(-1, channels, -1)
    return images.flatten(2).gather(2, index).view(images.shape)
