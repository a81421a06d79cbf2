"""The paper's four datasets, as their publishers hand them out, and the bundled digits."""

import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from datainit.data.catalogue import DATASETS, require_present, sources
from datainit.data.clutter import cluttered
from datainit.data.decode import Size
from datainit.data.files import File, is_image, opened
from datainit.data.images import ImageSet, image_digests, load_images, read_images
from datainit.errors import InputError, MissingDataset, require_one_of

SAMPLE = Path(__file__).with_name("mnist_sample.npz")
DIGITS = list("0123456789")
DRIVER_CLASSES = [
    "safe driving", "texting, right", "phone, right", "texting, left", "phone, left", "radio",
    "drinking", "reaching behind", "hair and make-up", "talking to a passenger",
]  # fmt: skip


def load_dataset(
    name: str, root: str | Path = "data", size: Size | None = None, download: bool = False
) -> ImageSet:
    """Open a dataset of the catalogue by name. `size` is for the bee and driver photos."""
    require_one_of("dataset", name, DATASETS)
    root = Path(root).expanduser()
    if not (download and DATASETS[name].downloads):
        require_present(name, root)
    if name == "mnist-sample":
        with np.load(SAMPLE) as sample:
            images, labels = torch.from_numpy(sample["images"]), torch.from_numpy(sample["labels"])
            return ImageSet(images, labels.long(), DIGITS, parts=sample["parts"])
    if name == "clutter":
        return cluttered(load_dataset("mnist-sample"))
    if name == "mnist":
        return replace(_torchvision("MNIST", root / name, download), classes=DIGITS)
    if name == "cifar10":
        return _cifar10(root / name, download)
    if name == "bees":
        with warnings.catch_warnings():  # The publisher's copy has one photo under both genera.
            warnings.filterwarnings("ignore", r"Identical images keep different labels \(1\)")
            bees = _competition(name, root, size or (64, 64), "id", "genus", None)
        return _renamed(bees, {"0": "Apis", "1": "Bombus"})
    drivers = _competition(name, root, size or (60, 80), "img", "classname", "subject")
    return _renamed(drivers, {f"c{index}": text for index, text in enumerate(DRIVER_CLASSES)})


def _torchvision(kind: str, folder: Path, download: bool) -> ImageSet:
    from torchvision import datasets

    opener: Callable[..., Any] = getattr(datasets, kind)
    try:
        sides = [opener(folder, train=train, download=download) for train in (True, False)]
    except (RuntimeError, OSError) as error:
        problem = "could not be downloaded to" if download else "is damaged or incomplete in"
        raise MissingDataset(f"{kind} {problem} {folder}: {error}") from error
    images = torch.cat([torch.as_tensor(side.data) for side in sides])
    images = images[:, None] if images.ndim == 3 else images.permute(0, 3, 1, 2).contiguous()
    labels = torch.cat([torch.as_tensor(side.targets) for side in sides])
    parts = np.repeat(["train", "test"], [len(side) for side in sides])
    return ImageSet(images, labels, list(sides[0].classes), parts=parts)


def _cifar10(folder: Path, download: bool) -> ImageSet:
    if (folder / "train").is_dir():
        data = load_images(folder, size=None)
    else:
        data = _torchvision("CIFAR10", folder, download)
    if data.parts is None or "test" not in data.parts:
        raise MissingDataset(f"{folder} has class folders under train, but none under test.")
    # Ordered by content, the class folders and the official archive give the same split.
    order = np.lexsort((image_digests(data.images), data.parts))
    return ImageSet(*data.pair(order), data.classes, parts=data.parts[order])


def _competition(
    name: str, root: Path, size: Size, file_column: str, label_column: str, group: str | None
) -> ImageSet:
    """The labelled photos of a download whose photos and table may each be zipped or not."""
    from datainit.data.table import TableOptions

    with ExitStack() as stack:
        contents = {path: stack.enter_context(opened(path)) for path in sources(name, root)}
        tables = [
            file
            for files in contents.values()
            for file in files
            if Path(file.name).name == DATASETS[name].marker
        ]
        photos = {path: _training_photos(files) for path, files in contents.items()}
        source = max(photos, key=lambda path: len(photos[path]))
        if not tables or not photos[source]:
            lacking = "photos" if tables else DATASETS[name].marker
            raise MissingDataset(f"{root / name} has no {lacking}. {DATASETS[name].how_to_get}")
        options = TableOptions(file_column, label_column, group)
        return read_images(source, photos[source], size, tables[0], options)


def _training_photos(files: list[File]) -> list[File]:
    return [f for f in files if is_image(f.name) and "test" not in f.name.split("/")]


def _renamed(data: ImageSet, names: dict[str, str]) -> ImageSet:
    if unknown := set(data.classes) - set(names):
        raise InputError(f"Expected the labels {', '.join(names)}, but found {sorted(unknown)}.")
    return replace(data, classes=[names[name] for name in data.classes])
