"""What a method is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from datainit.initializers.patches import sample_patches
from datainit.initializers.trace import Role


@dataclass(frozen=True)
class Site:
    """One layer, or one group of a grouped convolution, with the input that reaches it."""

    name: str
    layer: nn.Module
    inputs: Tensor
    labels: Tensor | None
    filters: int
    fan_in: int
    role: Role
    is_classifier: bool
    generator: torch.Generator

    @property
    def has_bias(self) -> bool:
        """Whether there is a bias that may be set."""
        return isinstance(self.layer.bias, nn.Parameter) and self.layer.bias.requires_grad

    def patches(self, count: int) -> Tensor:
        """Up to `count` rows of length `fan_in`, on the CPU, as the layer sees them."""
        return sample_patches(self.layer, self.inputs, count, self.generator)[0]


class Weights(NamedTuple):
    """A `filters`×`fan_in` matrix, its bias (zero if None), and a remark for the report."""

    weight: Tensor
    bias: Tensor | None = None
    note: str = ""
    gain: float | None = None  # A new scale for the norm that follows.


class Keep(NamedTuple):
    """Leave the layer as it is, for this reason."""

    reason: str


Rule = Callable[[Site], Weights | Keep]


@dataclass(frozen=True)
class Method:
    """A rule for one layer at a time or, for outside code, a function that sets them all."""

    rule: Rule | None = None
    samples: int = 1024
    # Whether the rule reads patches, which a transposed convolution does not have.
    needs_patches: bool = True
    # Given the layers in execution order, and a function that runs the model on the sample.
    set_all: Callable[[list[nn.Module], Callable[[], object]], None] | None = None
