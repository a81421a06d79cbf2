"""Draw one random batch from whatever the caller passed as `data`."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only
from torch.utils.data import DataLoader, Dataset, IterableDataset, default_collate

from datainit.errors import InputError

Draw = Callable[[int], Any]
STREAM_BYTES = 2**29


def drawer(data: Any, most: int) -> Draw:
    """A function that gives a batch of up to `count` examples, for any `count` up to `most`.

    Examples come from the whole of the data, since folders and tables are often sorted by class.
    Only a stream is read from its start.
    """
    if isinstance(data, Dataset):
        data = DataLoader(data, batch_size=64)
    if isinstance(data, DataLoader):
        if isinstance(data.dataset, IterableDataset) or data.batch_sampler is None:
            return _from_batch(_start_of(data, most))
        return _from_loader(data)
    if isinstance(data, Tensor | np.ndarray | tuple | list | Mapping):
        return _from_batch(data)
    if isinstance(data, Iterable) and iter(data) is data:
        return _from_batch(_start_of(data, most))
    raise InputError(
        "data must be a batch of inputs, an (inputs, labels) pair, a Dataset or a DataLoader, "
        f"not {type(data).__name__}."
    )


def tensors_in(batch: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(batch) if isinstance(leaf, Tensor)]


def size_of(batch: Any) -> int:
    return next((len(tensor) for tensor in tensors_in(batch) if tensor.ndim), 0)


def _plain(batch: Any) -> Any:
    """The batch with tensors for arrays, and a dict for any other kind of mapping."""
    batch = dict(batch) if isinstance(batch, Mapping) else batch
    if isinstance(batch, tuple | list) and len(batch) == 2 and isinstance(batch[1], list):
        if all(isinstance(label, int | float) for label in batch[1]):
            batch = (batch[0], torch.tensor(batch[1]))
    return tree_map_only(
        np.ndarray,
        lambda array: (
            torch.as_tensor(np.require(array, requirements=["C", "W"]))
            if array.dtype.kind in "biuf"
            else array
        ),
        batch,
    )


def _from_batch(batch: Any) -> Draw:
    batch = _plain(batch)
    size = size_of(batch)
    if size == 0:
        raise InputError("The data is empty, or holds no tensor or numeric array.")
    if isinstance(batch, tuple | list) and len(batch) == 2 and size_of(batch[1]) not in (0, size):
        raise InputError(f"There are {size} inputs but {size_of(batch[1])} labels.")
    order = torch.randperm(size)
    return lambda count: tree_map_only(
        Tensor, lambda part: part[order[:count]] if part.shape[:1] == (size,) else part, batch
    )


def _from_loader(loader: DataLoader[Any]) -> Draw:
    # The loader's sampler may hold back validation rows or rebalance classes, so ask it.
    indices = [index for batch in loader.batch_sampler or [] for index in batch]
    if not indices:
        raise InputError("The data is empty.")
    order = torch.randperm(len(indices)).tolist()

    def draw(count: int) -> Any:
        examples = [loader.dataset[indices[position]] for position in order[:count]]
        try:
            return _plain((loader.collate_fn or default_collate)(examples))
        except (TypeError, RuntimeError) as error:
            raise InputError(f"The dataset's examples do not form a batch: {error}") from error

    return draw


def _start_of(stream: Iterable[Any], most: int) -> Any:
    batches, size, memory = [], 0, 0
    for batch in map(_plain, stream):
        batches.append(batch)
        size += size_of(batch)
        memory += sum(tensor.nbytes for tensor in tensors_in(batch))
        if size >= most or memory >= STREAM_BYTES:
            break
    if not batches:
        raise InputError("The data is empty.")
    try:
        return tree_map(
            lambda *parts: torch.cat(parts) if isinstance(parts[0], Tensor) else parts[0], *batches
        )
    except (ValueError, RuntimeError):  # Batches padded to different lengths do not join.
        return batches[0]
