"""The initializers that the data-dependent ones are compared with."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch
from torch import nn

from datainit.initializers.classifier import zero_classifier
from datainit.initializers.site import Site, Weights


def he(site: Site) -> Weights:
    """N(0, 2 / fan_in). He et al., 2015."""
    weight = torch.empty(site.filters, site.fan_in)
    return Weights(nn.init.kaiming_normal_(weight, generator=site.generator))


def he_zero_classifier(site: Site) -> Weights:
    """He, with the classifier at zero and the log class frequencies as its bias."""
    return zero_classifier(site) if site.is_classifier and site.role.output else he(site)


def xavier(site: Site) -> Weights:
    """Uniform, with variance 2 / (fan_in + fan_out). Glorot and Bengio, 2010."""
    layer: Any = site.layer
    weight = torch.empty(site.filters, *layer.weight.shape[1:])
    return Weights(nn.init.xavier_uniform_(weight, generator=site.generator))


def orthogonal(site: Site) -> Weights:
    """A random orthogonal matrix, with the ReLU's gain of √2. Saxe et al., 2014."""
    weight = torch.empty(site.filters, site.fan_in)
    return Weights(nn.init.orthogonal_(weight, gain=2**0.5, generator=site.generator))


def reset_layers(layers: list[Any], run: Callable[[], object]) -> None:
    """Each layer's own `reset_parameters`, which is PyTorch's default."""
    for layer in layers:
        layer.reset_parameters()


def lsuv(layers: list[Any], run: Callable[[], object]) -> None:
    """Layer-sequential unit variance (Mishkin and Matas, 2016), by its author's package."""
    from lsuv import lsuv_with_singlebatch

    # The package takes every child of the model, in declared order, and puts it in eval mode.
    # This shell shows it only the trainable layers, in execution order.
    class Shell(nn.ModuleList):
        def forward(self, _: object) -> object:
            # It measures an output after the pass, by when an in-place ReLU would have changed it.
            with ExitStack() as hooks:
                for layer in self:
                    if layer._forward_hooks:
                        hooks.enter_context(layer.register_forward_hook(lambda *a: a[2].clone()))
                return run()

        def to(self, *args: Any, **kwargs: Any) -> "Shell":
            return self

    for layer in layers:  # Its own orthogonal start fails in half precision and channels-last.
        layer.weight.copy_(nn.init.orthogonal_(torch.empty(layer.weight.shape)))
        if layer.bias is not None:
            layer.bias.zero_()
    lsuv_with_singlebatch(Shell(layers), torch.empty(0), do_orthonorm=False, verbose=False)
