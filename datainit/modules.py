"""How every call feeds a user's model and leaves it as it was."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from datainit.errors import InputError


def as_input(batch: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """The one input rule: uint8 images become floats in [0, 1]; floats keep their values."""
    if batch.dtype == torch.uint8 and batch.ndim > 1:
        return batch.to(dtype) / 255
    return batch.to(dtype) if batch.is_floating_point() else batch


def placement(model: nn.Module) -> tuple[torch.device, torch.dtype]:
    """The device and precision in which a model expects its input."""
    if not isinstance(model, nn.Module):
        raise InputError(f"model must be a torch.nn.Module, not {type(model).__name__}.")
    for parameter in model.parameters():
        if parameter.is_floating_point():
            return parameter.device, parameter.dtype
    raise InputError("The model has no weights.")


def require_finite(values: Tensor, what: str) -> None:
    # The extremes carry any NaN or infinity, and need no mask the size of the data.
    if values.is_floating_point() and values.numel():
        if not torch.stack(values.aminmax()).isfinite().all():
            raise InputError(f"There are NaN or infinite values in {what}.")


@contextmanager
def in_mode(model: nn.Module, *, training: bool) -> Iterator[None]:
    """Switch mode for a while. In a training model, parts held in eval mode stay so."""
    flags = [(module, module.training) for module in model.modules()]
    if not (training and model.training):
        model.train(training)
    try:
        yield
    finally:
        for module, flag in flags:
            module.training = flag


@contextmanager
def restoring(model: nn.Module) -> Iterator[None]:
    """Put buffers and forward hooks back on leaving, and the weights too on failure."""
    weights = [
        (weight, weight.detach().to("cpu", copy=True))
        for weight in model.parameters()
        if not nn.parameter.is_lazy(weight)
    ]
    buffers = [
        (module, name, buffer, buffer.clone())
        for module in model.modules()
        for name, buffer in module.named_buffers(recurse=False)
        if not nn.parameter.is_lazy(buffer)
    ]
    hooks = [(module, module._forward_hooks.copy()) for module in model.modules()]
    failed = True
    try:
        yield
        failed = False
    finally:
        with torch.no_grad():
            for weight, saved in weights if failed else []:
                weight.copy_(saved)
            for module, name, buffer, saved in buffers:
                setattr(module, name, buffer)
                if not torch.equal(buffer, saved):  # Constant buffers may be unwritable views.
                    buffer.copy_(saved)
        for module, saved_hooks in hooks:
            module._forward_hooks.clear()  # In place: the caller's handles point to this dict.
            module._forward_hooks.update(saved_hooks)


@contextmanager
def explaining_failure(inputs: object) -> Iterator[None]:
    """Turn a model's first failure on some input into a message that describes the input."""
    try:
        yield
    except (InputError, torch.OutOfMemoryError):
        raise
    except (RuntimeError, TypeError, ValueError, IndexError, KeyError, AssertionError) as error:
        if isinstance(inputs, Tensor):
            what = f"inputs of shape {('N', *inputs.shape[1:])} and dtype {inputs.dtype}"
        else:
            what = f"a batch of type {type(inputs).__name__}"
        raise InputError(f"The model cannot run on {what}: {error}".replace("'N'", "N")) from error
