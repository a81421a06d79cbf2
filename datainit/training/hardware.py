"""Choose the device, precision and memory layout by what the hardware and the model can do."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from datainit.errors import InputError, require_one_of
from datainit.modules import explaining_failure, in_mode, placement

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # From glibc's malloc.h.


def pick_device(device: str | torch.device | None = None) -> torch.device:
    if device is None:
        mps_or_cpu = "mps" if torch.backends.mps.is_available() else "cpu"
        device = "cuda" if torch.cuda.is_available() else mps_or_cpu
    try:
        return torch.empty(0, device=device).device  # Gives "cuda" its index.
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"The device {device} cannot be used: {error}") from error


def pick_precision(device: torch.device, precision: str = "auto") -> str:
    """bf16 only where instructions for it exist: emulated, it is much slower than fp32."""
    require_one_of("precision", precision, ["auto", "bf16", "fp32"])
    if precision != "auto":
        return precision
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        native = (
            device.type == "cpu"
            and torch.backends.mkldnn.is_available()
            and torch.cpu._is_avx512_bf16_supported()
        )
    return "bf16" if native else "fp32"


def autocast(device: torch.device, precision: str) -> torch.autocast:
    # A cached weight would go stale inside a CUDA graph, and each is used once a step anyway.
    kind = "cpu" if device.type == "meta" else device.type
    return torch.autocast(kind, torch.bfloat16, precision == "bf16", cache_enabled=False)


def fits_on(device: torch.device, data: Tensor) -> bool:
    """Whether the data leaves at least half of the free memory for training."""
    if data.device == device or device.type == "cpu":
        return True
    if device.type == "cuda":
        return data.nbytes < torch.cuda.mem_get_info(device)[0] / 2
    return data.nbytes < torch.mps.recommended_max_memory() / 2


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Keep glibc from handing each step's activations back to the kernel.

    Faulting those pages in again can take a third of a CPU step. The limits that remain
    afterwards are the highest that glibc reaches by itself.
    """
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(M_MMAP_THRESHOLD, 2**25)
    mallopt(M_TRIM_THRESHOLD, 2**30)
    try:
        yield
    finally:
        mallopt(M_TRIM_THRESHOLD, 2**26)


def with_layout(batch: Tensor, channels_last: bool) -> Tensor:
    if channels_last and batch.ndim == 4:
        # `contiguous` would leave a one-channel batch as it is, and lose the fast kernels.
        return batch.to(memory_format=torch.channels_last)
    return batch.to(memory_format=torch.contiguous_format).contiguous()


@contextmanager
def staged(model: nn.Module, examples: list[Tensor]) -> Iterator[tuple[bool, Tensor]]:
    """Move a model to the examples' device for a while, channels-last if it can run so.

    Yields whether it is channels-last, and its output for the last example.
    """
    home, _ = placement(model)
    kernels: list[tuple[nn.Parameter, bool]] = []

    def attempt(example: Tensor, channels_last: bool) -> Tensor:
        for weight, _ in kernels:
            weight.data = with_layout(weight.data, channels_last)
        with explaining_failure(example), torch.no_grad(), in_mode(model, training=False):
            return model(with_layout(example, channels_last))

    try:
        model.to(examples[0].device)
        kernels = [
            (weight, not weight.is_contiguous())
            for weight in model.parameters()
            if not nn.parameter.is_lazy(weight) and weight.ndim == 4
        ]
        channels_last = bool(kernels)
        try:
            outputs = [attempt(example, channels_last) for example in examples]
        except InputError:  # `.view` on a feature map needs the standard layout.
            channels_last = False
            outputs = [attempt(example, channels_last) for example in examples]
        yield channels_last, outputs[-1]
    finally:
        for weight, was_channels_last in kernels:
            layout = torch.channels_last if was_channels_last else torch.contiguous_format
            weight.data = weight.data.clone(memory_format=layout)
        model.to(home)
