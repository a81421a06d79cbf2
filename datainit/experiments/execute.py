"""Carry out one run: images, initializer, training, record."""

import hashlib
import platform
import threading
import time
import warnings
from dataclasses import asdict
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn.metrics import confusion_matrix, roc_curve
from torch import Tensor, nn

from datainit import __version__, diagnostics, models
from datainit.checkpoints import Classifier
from datainit.data.datasets import load_dataset
from datainit.data.decode import Size
from datainit.data.images import ImageSet, load_images
from datainit.data.splits import FOLDS, Split, split
from datainit.errors import DataWarning, InputError
from datainit.experiments.identity import code_digest, key_of
from datainit.experiments.records import Record
from datainit.experiments.run import OWN, Run
from datainit.initializers.initialize import initialize
from datainit.initializers.walk import NonFiniteOutput
from datainit.seeding import generator, seeded_globals
from datainit.training.hardware import pick_device, pick_precision
from datainit.training.history import History
from datainit.training.loop import predict, train
from datainit.training.metrics import finite_or_tied, scores

DIAGNOSED_IMAGES = 64
EXPLAINED_IMAGES = 128
ROC_POINTS = 41
LIBRARIES = ["torch", "torchvision", "lsuv", "numpy", "scikit-learn", "pillow"]
TRAINING_FIELDS = ["steps", "batch_size", "optimizer", "lr", "schedule", "weight_decay", "shift"]
TRAINING_FIELDS += ["flip", "erase", "smoothing", "evaluations", "seed"]
# Runs seed torch's global generator, so the threads of one Dask worker must take turns.
_ONE_AT_A_TIME = threading.Lock()


class Prepared:
    """A dataset with its splits and their fingerprints, each worked out once."""

    def __init__(self, data: ImageSet) -> None:
        self.data = data
        self._content = hashlib.sha256(data.images.contiguous().numpy().data)
        self._content.update(data.labels.numpy().data)
        self._folds: dict[int, tuple[Split, str]] = {}

    def fold(self, seed: int) -> tuple[Split, str]:
        fold = 0 if self.data.parts is not None and "test" in self.data.parts else seed % FOLDS
        if fold not in self._folds:
            rows, content = split(self.data, fold), self._content.copy()
            content.update(repr((tuple(self.data.images.shape), [*map(len, rows)])).encode())
            content.update(np.concatenate(rows).astype(np.int64).data)
            self._folds[fold] = rows, content.hexdigest()[:16]
        return self._folds[fold]


class Task(NamedTuple):
    run: Run
    key: str
    root: Path
    study: str  # New for each study, so that a long-lived worker notices data that has changed.
    keep_weights: bool = False


@lru_cache(maxsize=4)
def _prepared(dataset: str, size: Size | None, source: Any, root: Path, study: str) -> Prepared:
    # The notebook has shown these warnings, and each worker would repeat them.
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        if dataset == OWN:
            return Prepared(load_images(size=size, **dict(source)))
        return Prepared(load_dataset(dataset, root, size))


def prepared(run: Run, root: Path, study: str) -> Prepared:
    return _prepared(run.dataset, run.size, run.source, root, study)


def execute(task: Task, device: str | None = None) -> tuple[Record, bytes | None]:
    """A run's record, even if it diverges or collapses, and its checkpoint if asked for."""
    run = task.run
    with _ONE_AT_A_TIME, seeded_globals(run.seed, "model"):
        source = prepared(run, task.root, task.study)
        data, (rows, fingerprint) = source.data, source.fold(run.seed)
        if key_of(run, fingerprint) != task.key:
            raise InputError(
                f"The worker for {run} has other data, or another version of datainit, torch or "
                "lsuv, than the process that sent it."
            )
        if run.subset:
            rows = rows._replace(train=subset(data.labels, rows.train, run))
        images, classes = data.images[rows.train], len(data.classes)
        model = models.build(run.network, images, classes, run.width, run.pixels)
        record = {
            "key": task.key,
            "config": asdict(run),
            "data": {
                "fingerprint": fingerprint,
                "classes": data.classes,
                "counts": data.labels.bincount().tolist(),
                **{part: len(index) for part, index in rows._asdict().items()},
            },
            "versions": _versions(),
            **_outcome(run, model, data, rows, pick_device(device)),
        }
        if run.explain and record["status"] != "diverged":
            record["maps"] = _maps(model, data, rows.test, run.seed)
        trained = Classifier(model, data.classes, data.images.shape[1:], run.network, run.width)
        return record, trained.to_bytes() if task.keep_weights else None


def subset(labels: Tensor, rows: np.ndarray, run: Run) -> np.ndarray:
    """`run.subset` of the rows, with class sizes that fall geometrically, in a seeded order."""
    drawing = generator(run.seed, "subset")
    classes = torch.randperm(int(labels.max()) + 1, generator=drawing).tolist()
    shares = np.geomspace(run.imbalance, 1, len(classes))
    sizes = np.diff(np.round(run.subset * shares.cumsum() / shares.sum()), prepend=0).astype(int)
    rows = rows[torch.randperm(len(rows), generator=drawing)]
    own = labels.numpy()[rows]
    kept = np.concatenate([rows[own == c][:size] for c, size in zip(classes, sizes, strict=True)])
    if len(kept) < run.subset:
        raise InputError(f"{run.dataset} has too few images for a subset of {run.subset:,}.")
    return np.sort(kept)


def _outcome(
    run: Run, model: nn.Module, data: ImageSet, rows: Split, device: torch.device
) -> dict[str, Any]:
    training, validation, (test_images, test_labels) = map(data.pair, rows)
    model.to(device)
    started = time.perf_counter()
    try:
        initialize(model, training, run.method, run.seed)
    except NonFiniteOutput:
        initializing = time.perf_counter() - started
        history = History(str(device), pick_precision(device), diverged=True)
        layers, logits = {}, torch.zeros(len(test_labels), len(data.classes))
    else:
        initializing = time.perf_counter() - started
        picked = torch.randperm(len(rows.train), generator=generator(run.seed, "diagnostics"))
        batch = data.pair(rows.train[picked[:DIAGNOSED_IMAGES]])
        layers, start = diagnostics.layer_statistics(model, *batch), diagnostics.flat_weights(model)
        settings = {name: getattr(run, name) for name in TRAINING_FIELDS}
        history = train(model, training, validation, device=device, progress=False, **settings)
        layers["turned"] = diagnostics.degrees_turned(start, diagnostics.flat_weights(model))
        logits = predict(model, test_images, device=device)

    last = history.rows[-1] if history.rows else {}
    predicted = finite_or_tied(logits).argmax(1)
    collapsed = len(predicted.unique()) == 1
    return {
        "status": "diverged" if history.diverged else "collapsed" if collapsed else "ok",
        "hardware": hardware(device),
        "seconds": {
            "initialize": initializing,
            "train": history.seconds,
            "evaluate": history.evaluation_seconds,
        },
        "curves": {column: history[column] for column in last},
        "val": {name[4:]: value for name, value in last.items() if name.startswith("val_")},
        "test": scores(logits, test_labels),
        "confusion": confusion_matrix(
            test_labels, predicted, labels=range(len(data.classes))
        ).tolist(),
        "roc": _roc(logits, test_labels) if len(data.classes) == 2 else None,
        "layers": {"name": list(diagnostics.affine_layers(model)), **layers},
    }


def _maps(model: nn.Module, data: ImageSet, rows: np.ndarray, seed: int) -> dict[str, Any]:
    from datainit import controls  # Captum is slow to import.

    order = torch.randperm(len(rows), generator=generator(seed, "explained"))
    picked = rows[order[:EXPLAINED_IMAGES]]
    masks = None if data.masks is None else data.masks[picked]
    return controls.measure(model, data.images[picked], masks, seed)


def _roc(logits: Tensor, labels: Tensor) -> list[float]:
    """The true-positive rate at evenly spaced false-positive rates."""
    logits = finite_or_tied(logits)
    false_rate, true_rate, _ = roc_curve(labels, logits[:, 1] - logits[:, 0])
    return np.interp(np.linspace(0, 1, ROC_POINTS), false_rate, true_rate).tolist()


def _versions() -> dict[str, str]:
    ours = {"datainit": __version__, "code": code_digest(), "python": platform.python_version()}
    return ours | {name: version(name) for name in LIBRARIES}


def hardware(device: torch.device) -> dict[str, Any]:
    if device.type == "cuda":
        name = torch.cuda.get_device_name(device)
    else:
        name = f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}"
    return {
        "device": device.type,
        "name": name,
        "threads": torch.get_num_threads(),
        "precision": pick_precision(device),
    }
