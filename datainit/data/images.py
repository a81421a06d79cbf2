"""`load_images`: the one reader for image folders, label tables and zips."""

import hashlib
import os
import unicodedata
import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from datainit.data.cache import decoded
from datainit.data.decode import Size
from datainit.data.files import File, is_image, opened, single
from datainit.data.folders import parts_of, read_folders
from datainit.errors import DataWarning, InputError, listing

if TYPE_CHECKING:
    from datainit.data.table import TableOptions

TABLES = (".csv", ".tsv", ".xlsx")
NOT_IMAGES = (*TABLES, ".txt", ".md", ".json", ".xml", ".zip")


@dataclass(repr=False)
class ImageSet:
    images: Tensor  # uint8, N×C×H×W.
    labels: Tensor  # Positions in `classes`.
    classes: list[str]
    paths: list[str] = field(default_factory=list)
    parts: np.ndarray | None = None  # "train", "val" or "test", where the data comes split.
    groups: np.ndarray | None = None
    unlabelled: int = 0
    masks: Tensor | None = None  # N×H×W, true on the object, where that is known.

    def __len__(self) -> int:
        return len(self.images)

    def pair(self, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        """`(images, labels)` at these rows, as `initialize` and `train` take them."""
        return self.images[rows], self.labels[rows]

    def __repr__(self) -> str:
        shape = "×".join(map(str, self.images.shape[1:]))
        left_out = f"; {self.unlabelled:,} without a label left out" if self.unlabelled else ""
        return f"{len(self):,} images of {shape} in {len(self.classes)} classes{left_out}"


def image_digests(images: Tensor | np.ndarray) -> np.ndarray:
    """A hash of each image's pixels."""
    rows = np.ascontiguousarray(images)
    return np.array([hashlib.sha256(image).digest() for image in rows], "S32")


def load_images(
    path: str | os.PathLike[str],
    labels: str | os.PathLike[str] | None = None,
    size: int | Size | None = 64,
    *,
    group: str | None = None,
    file_column: str | None = None,
    label_column: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> ImageSet:
    """Read class folders, or images with a `labels` table, from a folder or a zip.

    Images are stretched to `size`, a side or (height, width); None keeps their own. `group` names
    the column of subjects that a split must keep together. The other options settle what a table
    leaves ambiguous. Missing, unreadable and conflicting entries raise `InputError`.
    """
    source = Path(path).expanduser()
    settings = (file_column, label_column, group, encoding, sheet)
    with opened(source) as files:
        if labels is None and all(setting is None for setting in settings):
            return read_images(source, files, size)
        from datainit.data.table import TableOptions  # pandas is slow to import.

        table = _only_table(files) if labels is None else _table(labels, files)
        return read_images(source, files, size, table, TableOptions(*settings))


def read_images(
    source: Path,
    files: list[File],
    size: int | Size | None,
    table: File | None = None,
    options: "TableOptions | None" = None,
) -> ImageSet:
    shape = _checked_size(size)
    names = [file.name for file in files if is_image(file.name)]
    if not names:
        raise InputError(f"{source} holds no images.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(listing(f"Names that {source} holds twice", repeated))
    groups = None
    if table and options:
        from datainit.data.table import read_table

        entries = read_table(table, names, options)
        kept = [name for name in names if name in entries]
        parts, words = parts_of(kept), [entries[name].label for name in kept]
        groups = np.array([entries[name].group for name in kept]) if options.group else None
    else:
        found = read_folders(names)
        kept = [name for name in names if found[name][1]]
        parts, words = [found[name][0] for name in kept], [found[name][1] for name in kept]
    if not kept:
        raise InputError(
            f"No image in {source} has a label. Put each class in a folder, or give labels=."
        )
    classes, numbers = _numbered(words)
    wanted = set(kept)
    pixels = decoded(source, [file for file in files if file.name in wanted], shape)
    _warn_of_copies(image_digests(pixels), numbers, kept, classes)

    if unlabelled := [name for name in names if name not in wanted]:
        _warn("Images without a label are left out", unlabelled)
    others = [
        f.name for f in files if not (is_image(f.name) or f.name.lower().endswith(NOT_IMAGES))
    ]
    if others:
        _warn("Files with no image extension are left out", others)
    is_split = "train" in parts and len(set(parts)) > 1 and "" not in parts
    return ImageSet(
        torch.from_numpy(pixels), torch.tensor(numbers), classes, kept,
        np.array(parts) if is_split else None, groups, len(unlabelled),
    )  # fmt: skip


def _only_table(files: list[File]) -> File:
    """The table that `group` or another table option must mean, if there is just one."""
    tables = [file for file in files if file.name.lower().endswith(TABLES)]
    tables = [file for file in tables if "submission" not in file.name.lower()]  # Kaggle's example.
    if len(tables) != 1:
        found = ", ".join(file.name for file in tables[:5]) or "none"
        raise InputError(f"Groups and columns need a table; found {found}. Name it with labels=.")
    return tables[0]


def _table(labels: str | os.PathLike[str], files: list[File]) -> File:
    """The table at this path or, failing that, under this name among the images."""
    path = Path(labels).expanduser()
    if path.is_file():
        return single(path)
    inside = [file for file in files if f"/{file.name}".endswith(f"/{path.as_posix()}")]
    if len(inside) != 1:
        problem = "fits several files" if inside else "does not exist"
        raise InputError(f"The label table {labels} {problem}.")
    return inside[0]


def _checked_size(size: int | Size | None) -> Size | None:
    sides = list(size) if isinstance(size, tuple | list) else [size, size]
    if size is None:
        return None
    if len(sides) != 2 or not all(isinstance(side, int) and side > 0 for side in sides):
        raise InputError(f"size must be a positive whole number or (height, width), not {size!r}.")
    return int(sides[0] or 0), int(sides[1] or 0)


def _numbered(words: list[str]) -> tuple[list[str], list[int]]:
    """The classes in order, by value if all are numbers, and each word's position among them."""
    # macOS stores é as two characters, and Windows as one.
    normal = {word: unicodedata.normalize("NFC", word) for word in set(words)}
    classes = sorted(set(normal.values()))
    if all(name.removeprefix("-").isdecimal() for name in classes):
        classes.sort(key=int)
    spellings = Counter(name.casefold() for name in classes)
    if alike := [name for name in classes if spellings[name.casefold()] > 1]:
        _warn("Classes that differ only in case stay apart", alike)
    position = {name: index for index, name in enumerate(classes)}
    return classes, [position[normal[word]] for word in words]


def _warn_of_copies(
    digests: np.ndarray, labels: list[int], names: list[str], classes: list[str]
) -> None:
    copies: dict[bytes, dict[int, str]] = defaultdict(dict)
    for digest, label, name in zip(digests.tolist(), labels, names, strict=True):
        copies[digest][label] = name
    conflicts = [
        " and ".join(f"{name} ({classes[label]})" for label, name in copy.items())
        for copy in copies.values()
        if len(copy) > 1
    ]
    # Label noise that published data has too (the bees have one pair); a split keeps them together.
    if conflicts:
        _warn("Identical images keep different labels", conflicts)


def _warn(problem: str, items: list[str]) -> None:
    warnings.warn(listing(problem, items, most=3), DataWarning, stacklevel=4)
