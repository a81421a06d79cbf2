"""Under torch.distributed, every rank ends with rank 0's weights, or every rank fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import distributed, nn

from datainit.errors import InputError


@contextmanager
def agreeing(model: nn.Module) -> Iterator[None]:
    if not (distributed.is_available() and distributed.is_initialized()):
        yield
        return
    failures: list[str | None] = [None] * distributed.get_world_size()
    try:
        yield
    except Exception as error:
        distributed.all_gather_object(failures, repr(error))  # Or the others would wait forever.
        raise
    distributed.all_gather_object(failures, None)
    for rank, failure in enumerate(failures):
        if failure:
            raise InputError(f"initialize failed on rank {rank}: {failure}")
    # Sent as objects, since NCCL cannot broadcast a model that is still on the CPU.
    weights = [weight for weight in model.parameters() if not nn.parameter.is_lazy(weight)]
    values: list[Any] = [weight.detach().cpu() for weight in weights]
    distributed.broadcast_object_list(values, src=0)
    with torch.no_grad():
        for weight, value in zip(weights, values, strict=True):
            weight.copy_(value)
