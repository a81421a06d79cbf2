"""Labelled data, kept on the device where it fits and streamed from the host where not."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from datainit.errors import InputError
from datainit.modules import require_finite
from datainit.seeding import generator
from datainit.training.augment import draw_moves, draw_squares
from datainit.training.hardware import fits_on


def checked_pair(pair: Any, what: str) -> tuple[Tensor, Tensor]:
    """The `(images, labels)` of `pair` as tensors, or an error that says what is wrong."""
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError(f"The {what} data must be an (images, labels) pair.")
    try:
        images, labels = (torch.as_tensor(part).detach() for part in pair)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"The {what} images and labels must be numeric arrays: {error}") from error
    if images.ndim < 2 or len(images) == 0:
        raise InputError(f"The {what} images are empty or not a batch: {tuple(images.shape)}.")
    if labels.shape not in [(len(images),), (len(images), 1)]:
        raise InputError(
            f"There are {len(images)} {what} images but labels of shape {tuple(labels.shape)}."
        )
    require_finite(images, f"the {what} images")
    if (labels != labels.long()).any() or labels.long().min() < 0:
        raise InputError(f"The {what} labels must be class numbers: 0, 1, 2 and so on.")
    return images, labels.long().flatten()


class Batches:
    def __init__(self, images: Tensor, labels: Tensor, device: torch.device) -> None:
        self.device = device
        self.images = images.to(device if fits_on(device, images) else "cpu")
        self.labels = labels.to(device)

    def __len__(self) -> int:
        return len(self.images)

    def fetch(self, index: Tensor) -> Tensor:
        """The images at `index`, which lies where they do, on the training device."""
        images = self.images.index_select(0, index)
        if images.device != self.device and self.device.type == "cuda":
            return images.pin_memory().to(self.device, non_blocking=True)
        return images.to(self.device)

    def shuffled(
        self, batch_size: int, shift: int, flip: bool, seed: int, erase: int = 0
    ) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Images, labels and moves, epoch after epoch.

        An epoch's last batch is filled up from its first, so every batch has one shape.
        """
        ordering, moving = generator(seed, "order"), generator(seed, "augment")
        while True:
            order = torch.randperm(len(self), generator=ordering)
            order = torch.cat([order, order[: -len(self) % batch_size]])
            moves = draw_moves(len(order), shift, flip, moving)
            if erase:
                squares = draw_squares(len(order), erase, self.images.shape[2:], moving)
                moves = torch.cat([moves, squares], dim=1)
            moves, labels = moves.to(self.device), self.labels[order.to(self.device)]
            order = order.to(self.images.device)
            for start in range(0, len(order), batch_size):
                rows = slice(start, start + batch_size)
                yield self.fetch(order[rows]), labels[rows], moves[rows]
