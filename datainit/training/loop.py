"""`train` and `predict`."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from datainit.errors import InputError, require_one_of
from datainit.modules import as_input, in_mode, placement
from datainit.progress import progress_bar
from datainit.seeding import generator, seeded_globals
from datainit.training.batches import Batches, checked_pair
from datainit.training.graph import GraphedStep
from datainit.training.hardware import pick_device, pick_precision, reusing_memory, staged
from datainit.training.history import History
from datainit.training.metrics import scores
from datainit.training.step import Forward, Step, class_logits, make_optimizer

WARM_UP = 0.2
SCHEDULES: dict[str, Callable[[float], float]] = {
    "one-cycle": lambda done: min(done / WARM_UP, (1 - done) / (1 - WARM_UP)),
    "constant": lambda done: 1.0,
}
DEFAULT_LR = {"adam": 2e-3, "sgd": 2e-2}
# A forward pass costs about a third of a step, so this share keeps evaluation under a tenth.
VALIDATION_SHARE = 0.2
FEWEST_VALIDATION_IMAGES = 256
CUDA_VALIDATION_BATCHES = 4  # Scored at once: a GPU would otherwise wait for each launch.


def train(
    model: nn.Module,
    training: Any,
    validation: Any = None,
    *,
    epochs: float = 10,
    steps: int | None = None,
    batch_size: int = 64,
    lr: float | None = None,
    optimizer: str = "adam",
    schedule: str = "one-cycle",
    weight_decay: float = 0.0,
    shift: int = 0,
    flip: bool = False,
    erase: int = 0,
    smoothing: float = 0.0,
    evaluations: int | None = None,
    seed: int = 0,
    device: str | torch.device | None = None,
    precision: str = "auto",
    graph: bool = True,
    progress: bool = True,
) -> History:
    """Train a classifier in place on an `(images, labels)` pair, and return its history.

    `steps` replaces `epochs`. `shift` (pixels), `flip` and `erase` (the side of a blanked square)
    augment each image, and `smoothing` softens the labels. The history has `evaluations` rows, by
    default one for each epoch; its training scores are running ones. Rows before the last score a
    fixed subset of a large validation set. A run that diverges stops there and says so. On CUDA
    the step is replayed from a graph, unless `graph` is False or the model does work in Python
    that a replay would skip. The model ends on the device, and in the layout and mode, in which it
    came.
    """
    started = time.perf_counter()
    require_one_of("optimizer", optimizer, DEFAULT_LR)
    require_one_of("schedule", schedule, SCHEDULES)
    lr = DEFAULT_LR[optimizer] if lr is None else lr
    _require_positive(
        epochs=epochs, steps=steps, batch_size=batch_size, lr=lr, evaluations=evaluations
    )
    target = pick_device(device)
    graph = graph and target.type == "cuda"
    data = Batches(*checked_pair(training, "training"), target)
    held = None if validation is None else Batches(*checked_pair(validation, "validation"), target)
    augmenting = bool(shift or flip or erase)
    if min(shift, erase) < 0 or (augmenting and data.images.ndim != 4):
        raise InputError("shift and erase must be 0 or more; they and flip need N×C×H×W images.")
    if not 0 <= smoothing < 1:
        raise InputError(f"smoothing must be at least 0 and under 1, not {smoothing!r}.")

    batch_size = min(batch_size, len(data))
    epoch_steps = math.ceil(len(data) / batch_size)
    steps = steps or math.ceil(epochs * epoch_steps)
    interval = math.ceil(steps / evaluations) if evaluations else epoch_steps
    preview = max(FEWEST_VALIDATION_IMAGES, int(VALIDATION_SHARE * interval * batch_size))

    with (
        seeded_globals(seed, "dropout", target),
        _running(model, [data, held] if held else [data], precision) as forward,
        in_mode(model, training=True),
        torch.enable_grad(),
        progress_bar(progress, total=steps, unit="step") as bar,
    ):
        if not any(weight.requires_grad for weight in model.parameters()):
            raise InputError("Every weight of the model is frozen, so there is nothing to train.")
        rate = torch.tensor(lr, device=target if target.type == "cuda" else "cpu")
        updater = make_optimizer(optimizer, model, rate, weight_decay, graph)
        step: Callable[..., Tensor] = Step(forward, updater, augmenting, smoothing)
        step = GraphedStep(step, model) if graph else step
        batches = data.shuffled(batch_size, shift, flip, seed, erase)
        history = History(str(target), forward.precision)
        for start in range(0, steps, interval):
            stop = min(start + interval, steps)
            logits, labels = [], []
            for done in range(start, stop):
                rate.fill_(lr * SCHEDULES[schedule]((done + 0.5) / steps))
                batch = next(batches)
                logits.append(step(*batch))
                labels.append(batch[1])
                bar.update()
            row = {"epoch": stop / epoch_steps, "step": stop}
            row |= _named("train", scores(torch.cat(logits), torch.cat(labels)))
            if held:
                began = time.perf_counter()
                row |= _validate(forward, held, preview if stop < steps else len(held), batch_size)
                history.evaluation_seconds += time.perf_counter() - began
            history.rows.append(row)
            bar.set_postfix(loss=row["train_loss"], refresh=False)
            history.diverged = not math.isfinite(row["train_loss"] + row.get("val_loss", 0))
            if history.diverged:
                break
        updater.zero_grad()
        history.graphed = isinstance(step, GraphedStep) and step.graph is not None
    history.seconds = time.perf_counter() - started
    return history


def predict(
    model: nn.Module,
    images: Any,
    *,
    batch_size: int = 64,
    device: str | torch.device | None = None,
    precision: str = "auto",
) -> Tensor:
    """The model's logits in eval mode, one row for each image, on the CPU."""
    _require_positive(batch_size=batch_size)
    data = Batches(*checked_pair((images, torch.zeros(len(images))), "input"), pick_device(device))
    with _running(model, [data], precision) as forward:
        return _logits(forward, data, torch.arange(len(data)), batch_size).cpu()


@contextmanager
def _running(model: nn.Module, sides: list[Batches], precision: str) -> Iterator[Forward]:
    """Stage the model, and check that it fits the data before any weight changes."""
    _, dtype = placement(model)
    device = sides[0].device
    precision = pick_precision(device, precision)
    examples = [as_input(side.images[:2].to(device), dtype) for side in sides]
    with reusing_memory(), staged(model, examples) as (channels_last, output):
        classes = class_logits(output).shape[1]
        highest = max(int(side.labels.max()) for side in sides)
        if highest >= classes:
            raise InputError(f"There is a label {highest}, but the model has {classes} classes.")
        yield Forward(model, precision if dtype == torch.float32 else "fp32", channels_last, dtype)


def _logits(forward: Forward, data: Batches, index: Tensor, batch_size: int) -> Tensor:
    with torch.no_grad(), in_mode(forward.model, training=False):
        chunks = index.to(data.images.device).split(batch_size)
        return torch.cat([forward(data.fetch(chunk)) for chunk in chunks])


def _validate(forward: Forward, data: Batches, count: int, batch_size: int) -> dict[str, float]:
    index = torch.randperm(len(data), generator=generator(0, "validation"))[:count]
    together = CUDA_VALIDATION_BATCHES if data.device.type == "cuda" else 1
    logits = _logits(forward, data, index, batch_size * together)
    return _named("val", scores(logits, data.labels[index.to(data.device)]))


def _named(side: str, values: dict[str, float]) -> dict[str, float]:
    return {f"{side}_{name}": value for name, value in values.items()}


def _require_positive(**values: float | None) -> None:
    for name, value in values.items():
        kind = int | float if name in ("epochs", "lr") else int
        if value is not None and not (isinstance(value, kind) and 0 < value < math.inf):
            whole = "whole " if kind is int else ""
            raise InputError(f"{name} must be a positive {whole}number, not {value!r}.")
