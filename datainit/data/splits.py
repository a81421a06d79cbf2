"""Fixed training, validation and test rows, with no image or group on two sides."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from datainit.data.images import ImageSet, image_digests
from datainit.errors import InputError, listing

FOLDS = 5
FOLDS_BESIDE_OWN_TEST = 10  # With a test set given, validation takes a tenth of the rest.


class Split(NamedTuple):
    train: np.ndarray
    val: np.ndarray
    test: np.ndarray


def split(data: ImageSet, fold: int = 0) -> Split:
    """Test on fold `fold` mod 5, and validate on a fifth of the rest.

    Parts that came with the data are kept, less any copies of images in a later part.
    """
    if len(data.classes) < 2:
        raise InputError(f"There is only one class, {data.classes[0]!r}; at least two are needed.")
    labels, units = data.labels.numpy(), _units(data)
    parts = np.full(len(data), "train") if data.parts is None else data.parts
    if data.groups is not None and data.parts is not None:
        _require_groups_within_parts(data.groups, parts)
    rest, val, test = (np.flatnonzero(parts == part) for part in Split._fields)
    rest = rest[~np.isin(units[rest], units[parts != "train"])]
    val = val[~np.isin(units[val], units[test])]

    _require_enough(data, units, rest, 1 if len(val) and len(test) else 2 if len(test) else FOLDS)
    grouped = data.groups is not None
    val_folds = FOLDS_BESIDE_OWN_TEST if len(test) else FOLDS
    if not len(test):
        rest, test = _hold_out(rest, labels, units, grouped, FOLDS, fold % FOLDS)
    if not len(val):
        _require_enough(data, units, rest, 2)
        val_folds = min(val_folds, int(_units_by_class(data, units, rest).min()))
        rest, val = _hold_out(rest, labels, units, grouped, val_folds, 0)
    _require_enough(data, units, rest, 1)
    return Split(rest, val, test)


def _units(data: ImageSet) -> np.ndarray:
    """A number for each image, shared by identical images and by the members of a group."""
    copies = np.unique(image_digests(data.images), return_inverse=True)[1]
    if data.groups is None:
        return copies
    groups = len(data) + np.unique(data.groups, return_inverse=True)[1]
    links = coo_array((np.ones(len(data)), (copies, groups)), shape=(2 * len(data),) * 2)
    return connected_components(links, directed=False)[1][groups]


def _hold_out(
    rows: np.ndarray, labels: np.ndarray, units: np.ndarray, grouped: bool, folds: int, fold: int
) -> tuple[np.ndarray, np.ndarray]:
    if grouped:
        splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=0)
        held = rows[list(splitter.split(rows, labels[rows], units[rows]))[fold][1]]
    else:  # One image stands for its copies, which is far faster than calling each a group.
        firsts = rows[np.sort(np.unique(units[rows], return_index=True)[1])]
        splitter = StratifiedKFold(folds, shuffle=True, random_state=0)
        held = firsts[list(splitter.split(firsts, labels[firsts]))[fold][1]]
    is_held = np.isin(units[rows], units[held])
    return rows[~is_held], rows[is_held]


def _units_by_class(data: ImageSet, units: np.ndarray, rows: np.ndarray) -> np.ndarray:
    classes = len(data.classes)
    pairs = np.unique(units[rows].astype(np.int64) * classes + data.labels.numpy()[rows])
    return np.bincount(pairs % classes, minlength=classes)


def _require_enough(data: ImageSet, units: np.ndarray, rows: np.ndarray, fewest: int) -> None:
    counts = zip(data.classes, _units_by_class(data, units, rows), strict=True)
    if small := [f"{name!r} has {count}" for name, count in counts if count < fewest]:
        what = "different images" if data.groups is None else "groups"
        problem = f"Classes too small to split: each needs {fewest} or more {what} to train on"
        raise InputError(listing(problem, small))


def _require_groups_within_parts(groups: np.ndarray, parts: np.ndarray) -> None:
    pairs = np.unique(np.stack([groups, parts], axis=1), axis=0)
    names, counts = np.unique(pairs[:, 0], return_counts=True)
    if (counts > 1).any():
        problem = "Groups that lie in more than one of the train, val and test folders"
        raise InputError(listing(problem, names[counts > 1]))
