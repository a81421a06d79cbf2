"""Separate random streams, so that methods are compared on the same batches."""

import random
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from datainit.errors import InputError


def stream_seed(seed: int, stream: str) -> int:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed must be a whole number, 0 or more, not {seed!r}.")
    return int(np.random.SeedSequence([seed, zlib.crc32(stream.encode())]).generate_state(1)[0])


def generator(seed: int, stream: str) -> torch.Generator:
    return torch.Generator().manual_seed(stream_seed(seed, stream))


@contextmanager
def seeded_globals(seed: int, stream: str, device: torch.device | None = None) -> Iterator[None]:
    """Seed what dropout and dataset transforms draw from, then give the caller's state back."""
    value = stream_seed(seed, stream)
    device = device or torch.device("cpu")
    accelerators = [] if device.type == "cpu" else [device]
    python_state, numpy_state = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(accelerators, device_type=device.type):
        # torch.manual_seed would also reseed every other GPU, which fork_rng does not restore.
        torch.default_generator.manual_seed(value)
        for accelerator in accelerators:
            state = torch.Generator(accelerator).manual_seed(value).get_state()
            torch.get_device_module(accelerator).set_rng_state(state, accelerator)
        random.seed(value)
        np.random.seed(value)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
