"""The walk over the layers: one forward pass that sets each layer just before it runs."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from datainit.errors import InputError
from datainit.initializers.site import Keep, Method, Site, Weights
from datainit.initializers.survey import Layer, Transposed

REPORTED_VALUES = 2**16


class NonFiniteOutput(InputError):
    pass


def walk(
    layers: list[Layer],
    run: Callable[[], object],
    method: Method,
    labels: Tensor | None,
    generator: torch.Generator,
) -> None:
    """Set every settable layer by `method`, from the output of the layers already set."""
    waiting = {layer for layer in layers if layer.settable}
    if method.set_all:
        _set_all([layer for layer in layers if layer.settable], run, method.set_all)
        waiting.clear()

    def before(layer: Layer, module: nn.Module, args: Any, kwargs: Any) -> None:
        if layer in waiting:
            waiting.remove(layer)
            _set(layer, [*args, *kwargs.values()][0], method, labels, generator)

    with ExitStack() as hooks:
        for layer in layers:
            module = layer.module
            hooks.enter_context(
                module.register_forward_pre_hook(partial(before, layer), with_kwargs=True)
            )
            hooks.enter_context(module.register_forward_hook(partial(_measure, layer)))
        run()
    for layer in waiting:
        layer.row.note = "never ran"


def _set_all(layers: list[Layer], run: Callable[[], object], setter: Callable[..., None]) -> None:
    biases = [layer.module.bias for layer in layers if layer.module.bias is not None]
    frozen = [(bias, bias.clone()) for bias in biases if not bias.requires_grad]
    setter([layer.module for layer in layers], run)
    for bias, value in frozen:
        bias.copy_(value)
    for layer in layers:
        layer.row.action = "set"


def _set(
    layer: Layer, inputs: Tensor, method: Method, labels: Tensor | None, generator: torch.Generator
) -> None:
    assert method.rule is not None
    module, row = layer.module, layer.row
    if method.needs_patches and isinstance(module, Transposed):
        row.note = "transposed convolution"
        return
    groups = 1 if isinstance(module, nn.Linear | Transposed) else module.groups
    if not isinstance(module, nn.Linear) and inputs.ndim < module.weight.ndim:
        inputs = inputs[None]
    filters, fan_in = len(module.weight) // groups, module.weight[0].numel()
    results: list[Weights] = []
    for part in inputs.chunk(groups, dim=1) if groups > 1 else [inputs]:
        result = method.rule(
            Site(
                row.name, module, part, labels, filters, fan_in, layer.role,
                layer.is_classifier, generator,
            )
        )  # fmt: skip
        if isinstance(result, Keep):
            row.note = result.reason
            return
        results.append(result)

    for weight, result in zip(module.weight.chunk(groups), results, strict=True):
        weight.copy_(result.weight.reshape(weight.shape))
    if module.bias is not None and module.bias.requires_grad:
        for bias, result in zip(module.bias.chunk(groups), results, strict=True):
            bias.copy_(torch.zeros(()) if result.bias is None else result.bias)
    if results[0].gain is not None and layer.role.gain is not None:
        layer.role.gain.fill_(results[0].gain)
    row.action, row.note = "set", results[0].note


def _measure(layer: Layer, module: nn.Module, args: Any, output: Any) -> None:
    row = layer.row
    if row.output_std is None and isinstance(output, Tensor) and output.numel() > 1:
        examples = max(2, REPORTED_VALUES // output[0].numel())
        std, mean = torch.std_mean(output[:examples].float())
        row.output_mean, row.output_std = mean.item(), std.item()
        if layer.settable and not math.isfinite(row.output_mean):
            raise NonFiniteOutput(
                f"{row.name} gave NaN or infinite output; check the input's scale."
            )
