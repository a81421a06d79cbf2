"""`initialize`: check the input, survey the model, walk it, and undo everything on failure."""

import copy
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from datainit.errors import InputError
from datainit.initializers.methods import method_named
from datainit.initializers.ranks import agreeing
from datainit.initializers.report import Report
from datainit.initializers.sample import drawer, size_of, tensors_in
from datainit.initializers.site import Method, Rule
from datainit.initializers.survey import mark_classifiers, survey
from datainit.initializers.walk import walk
from datainit.modules import (
    as_input,
    explaining_failure,
    in_mode,
    placement,
    require_finite,
    restoring,
)
from datainit.seeding import generator, seeded_globals

ACTIVATION_BYTES = 2**28  # For the largest single activation; a few are alive at a time.
SURVEY_EXAMPLES = 2


def initialize(
    model: nn.Module,
    data: Any,
    method: str | Rule = "eigen",
    seed: int = 0,
    *,
    forward: Callable[[Any, Any], Any] | None = None,
    labels: Callable[[Any], Tensor] | None = None,
    classifier: nn.Module | str | None = "auto",
    samples: int | None = None,
) -> Report:
    """Set the model's weights in place from a sample of `data`, and report on each layer.

    `data` is a batch of inputs, an `(inputs, labels)` pair, a Dataset or a DataLoader. For other
    batches, `forward(model, batch)` runs the model and `labels(batch)` picks the labels.
    `classifier` is the output layer or its name, or None if there is none. `samples` is the most
    examples to use. On any error the model is left as it was.
    """
    chosen = Method(method) if callable(method) else method_named(method)
    name = getattr(method, "__name__", "custom") if callable(method) else method
    most = chosen.samples if samples is None else samples
    if not isinstance(most, int) or most < 2:
        raise InputError(f"samples must be a whole number, 2 or more, not {samples!r}.")
    device, dtype = placement(model)
    model = _unwrapped(model)

    def prepared(batch: Any) -> tuple[Any, Tensor | None]:
        inputs, targets = _split(batch, forward is not None, labels)
        inputs = tree_map_only(Tensor, lambda x: as_input(x.detach().to(device), dtype), inputs)
        for tensor in tensors_in(inputs):
            require_finite(tensor, "the data")
        return inputs, targets

    def run(network: nn.Module, inputs: Any) -> Any:
        # A copy, since a model may change its input in place.
        inputs = tree_map_only(Tensor, Tensor.clone, inputs)
        return forward(network, inputs) if forward else network(inputs)

    def set_weights(network: nn.Module, choice: nn.Module | str | None) -> Report:
        with in_mode(network, training=True):
            with explaining_failure(probe):
                layers, largest = survey(network, lambda batch: run(network, batch), probe)
            if not any(layer.settable for layer in layers):
                reasons = "; ".join(f"{layer.row.name}: {layer.row.note}" for layer in layers[:5])
                raise InputError(f"No convolution or dense layer can be set. {reasons}".strip())
            mark_classifiers(network, layers, choice)
            affordable = max(2, ACTIVATION_BYTES * size_of(probe) // max(largest, 1))
            inputs, targets = prepared(draw(min(most, affordable)))
            _require_variety(inputs)
            walk(layers, lambda: run(network, inputs), chosen, targets, generator(seed, "init"))
        return Report(name, size_of(inputs), [layer.row for layer in layers])

    with seeded_globals(seed, "sample", device), _plain_execution(device), ExitStack() as guards:
        lazy = any(map(nn.parameter.is_lazy, model.parameters()))
        guards.enter_context(restoring(model))
        guards.enter_context(agreeing(model))
        draw = drawer(data, most)
        probe, _ = prepared(draw(SURVEY_EXAMPLES))
        if not lazy:
            return set_weights(model, classifier)
        # Lazy layers cannot be made lazy again, so the work is done on a copy first.
        blanks = {
            id(buffer): nn.UninitializedBuffer().to(buffer.device, buffer.dtype)
            for buffer in model.buffers()
            if nn.parameter.is_lazy(buffer)  # deepcopy cannot copy these.
        }
        twin, choice = copy.deepcopy((model, classifier), blanks)
        with explaining_failure(probe), in_mode(twin, training=False):
            run(twin, probe)
        with restoring(twin):
            report = set_weights(twin, choice)
        with in_mode(model, training=False):
            run(model, probe)
        model.load_state_dict(twin.state_dict())
        return report


def _unwrapped(model: Any) -> nn.Module:
    if isinstance(model, nn.parallel.DistributedDataParallel | nn.DataParallel):
        return _unwrapped(model.module)
    if isinstance(model, torch.jit.ScriptModule):
        raise InputError("A TorchScript model takes no hooks: initialize it before scripting.")
    return _unwrapped(model._orig_mod) if hasattr(model, "_orig_mod") else model


@contextmanager
def _plain_execution(device: torch.device) -> Iterator[None]:
    """No gradients, autocast or compiled code, whatever the caller has turned on."""
    with ExitStack() as stack:
        stack.enter_context(torch.no_grad())
        stack.enter_context(torch.autocast(device.type, enabled=False))
        stack.enter_context(torch.autocast("cpu", enabled=False))
        stack.callback(torch.clear_autocast_cache)  # It may hold casts of the old weights.
        if "torch._dynamo" in sys.modules:  # Slow to import, and absent if nothing is compiled.
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        yield


def _split(
    batch: Any, whole: bool, pick_labels: Callable[[Any], Tensor] | None
) -> tuple[Any, Tensor | None]:
    """What the model runs on, and the labels if there are any."""
    sequence = isinstance(batch, tuple | list)
    if pick_labels:
        targets: Any = torch.as_tensor(pick_labels(batch))
    else:
        targets = batch[1] if sequence and len(batch) == 2 and not whole else None
    inputs = batch[0] if sequence and len(batch) <= 2 and not whole else batch
    if not whole and not isinstance(inputs, Tensor):
        raise InputError(
            "A batch is not a tensor or an (inputs, labels) pair. Say how to run the model on it, "
            "as in forward=lambda model, batch: model(batch['image'], batch['age'])."
        )
    return inputs, targets.detach().cpu() if isinstance(targets, Tensor) else None


def _require_variety(inputs: Any) -> None:
    if all(x.numel() == 0 or bool((x == x.flatten()[0]).all()) for x in tensors_in(inputs)):
        raise InputError(
            f"The {size_of(inputs)} sampled examples are all constant; check the preprocessing."
        )
