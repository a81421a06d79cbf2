"""One training step, the same on every device."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from datainit.errors import InputError
from datainit.modules import as_input
from datainit.training.augment import augment
from datainit.training.hardware import autocast, with_layout

SGD_MOMENTUM = 0.9


def make_optimizer(
    name: str, model: nn.Module, lr: Tensor, weight_decay: float, capturable: bool = False
) -> torch.optim.Optimizer:
    """A fused optimizer that reads its learning rate from `lr`, so a graph sees it change."""
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    if name == "sgd":
        return torch.optim.SGD(weights, lr, SGD_MOMENTUM, weight_decay=weight_decay, fused=True)
    return torch.optim.AdamW(
        weights, lr, weight_decay=weight_decay, fused=True, capturable=capturable
    )


def class_logits(output: Tensor) -> Tensor:
    """Logits with a column for each class; a single output is the logit of class 1."""
    if not isinstance(output, Tensor) or output.shape[2:].numel() != 1:
        raise InputError("The model must return one tensor of logits, of shape N×classes.")
    logits = output.float().reshape(len(output), -1)
    return F.pad(logits, (1, 0)) if logits.shape[1] == 1 else logits


@dataclass
class Forward:
    """A model with the precision and layout in which it runs."""

    model: nn.Module
    precision: str
    channels_last: bool
    dtype: torch.dtype = torch.float32

    def __call__(self, images: Tensor) -> Tensor:
        inputs = with_layout(as_input(images, self.dtype), self.channels_last)
        with autocast(images.device, self.precision):
            return class_logits(self.model(inputs))


@dataclass
class Step:
    """Augment, predict, differentiate, update. It never waits for the device."""

    forward: Forward
    optimizer: torch.optim.Optimizer
    augmenting: bool
    smoothing: float = 0.0

    def __call__(self, images: Tensor, labels: Tensor, moves: Tensor) -> Tensor:
        self.optimizer.zero_grad()
        logits = self.forward(augment(images, moves) if self.augmenting else images)
        F.cross_entropy(logits, labels, label_smoothing=self.smoothing).backward()
        self.optimizer.step()
        return logits.detach()
