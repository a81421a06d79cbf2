"""Replay a training step from a CUDA graph, where that gives what the eager step would."""

import random
import warnings
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from datainit.errors import InputError

EAGER_STEPS_BEFORE_CAPTURE = 3  # They create the optimizer's state and cuDNN's plans.
HOOKS = ["_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"]


class HostState:
    """What a step may change outside the GPU. A replay runs no Python, so it would not."""

    def __init__(self, model: nn.Module) -> None:
        self.generators = repr(
            [random.getstate(), np.random.get_state()[1:3], torch.get_rng_state().tolist()]
        )
        self.attributes: list[object] = []
        for value in (value for module in model.modules() for value in vars(module).values()):
            held = value.values() if isinstance(value, dict) else value
            self.attributes += held if isinstance(value, dict | list) else [value]

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, HostState)
            and self.generators == other.generators
            and [*map(id, self.attributes)] == [*map(id, other.attributes)]
        )


def has_hooks(model: nn.Module) -> bool:
    on_modules = any(getattr(module, kind) for module in model.modules() for kind in HOOKS)
    return on_modules or any(weight._backward_hooks for weight in model.parameters())


class GraphedStep:
    """A step captured once and replayed, with each new batch copied into its fixed inputs.

    It stays eager if the model has hooks, or if one of its first steps waits for the GPU or
    changes the host's state.
    """

    def __init__(self, step: Callable[..., Tensor], model: nn.Module) -> None:
        self.step, self.model = step, model
        self.calls = 0
        self.replayable = not has_hooks(model)
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, *batch: Tensor) -> Tensor:
        if not self.replayable:
            return self.step(*batch)
        self.calls += 1
        with torch.cuda.device(batch[0].device):
            if self.calls == 1:
                self.stream = torch.cuda.Stream()
            if self.calls <= EAGER_STEPS_BEFORE_CAPTURE:
                return self._warm_up(batch)
            self.graph = self.graph or self._capture(batch)
            for fixed, tensor in zip(self.inputs, batch, strict=True):
                fixed.copy_(tensor)
            self.graph.replay()
            return self.logits.clone()

    def _warm_up(self, batch: tuple[Tensor, ...]) -> Tensor:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            logits = self.step(*batch) if self.calls == 1 else self._watched(batch)
        torch.cuda.current_stream().wait_stream(self.stream)
        return logits.clone()

    def _watched(self, batch: tuple[Tensor, ...]) -> Tensor:
        before, mode = HostState(self.model), torch.cuda.get_sync_debug_mode()
        with warnings.catch_warnings(record=True, action="always") as caught:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                logits = self.step(*batch)
            finally:
                torch.cuda.set_sync_debug_mode(mode)
        waited = any("called a synchronizing" in str(warning.message) for warning in caught)
        self.replayable = not waited and before == HostState(self.model)
        return logits

    def _capture(self, batch: tuple[Tensor, ...]) -> torch.cuda.CUDAGraph:
        graph, self.inputs = torch.cuda.CUDAGraph(), [tensor.clone() for tensor in batch]
        try:
            with torch.cuda.graph(graph, stream=self.stream):
                self.logits = self.step(*self.inputs)
        except RuntimeError as error:
            raise InputError(
                f"No CUDA graph can hold this step; pass graph=False: {error}"
            ) from error
        return graph
