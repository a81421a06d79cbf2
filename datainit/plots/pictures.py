"""Grids of images, patches, filters and heatmaps."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from datainit.plots.style import PAGE_INCHES, panels, plain

LABEL_INCHES = 1.3
MOST_CLASSES_SHOWN = 12
CAPTION_LETTERS = 11


def grid(
    rows: Mapping[str, Any], *, signed: bool = False, title: str = "", columns: Sequence[str] = ()
) -> Figure:
    """A labelled row for each N×C×H×W batch.

    Signed values are scaled tile by tile: one channel from blue (negative) to red, and three
    around grey. Otherwise, and always if uint8, they are pixels.
    """
    batches = {label: np.asarray(batch) for label, batch in rows.items()}
    figure, axes = _tiles(list(batches), max(map(len, batches.values())), [*batches.values()][0])
    for row, batch in zip(axes, batches.values(), strict=True):
        for axis, tile in zip(row, batch, strict=False):
            _draw(axis, tile, signed)
        for axis in row[len(batch) :]:
            axis.set_visible(False)
    for axis, name in zip(axes[0], columns, strict=False):
        axis.set_title(_caption(name), fontsize=6.3, pad=2)
    if title:
        figure.suptitle(plain(title))
    figure.set_figheight(figure.get_figheight() + 0.25 * bool(columns))
    return figure


def samples(images: Any, labels: Any, classes: Sequence[str], count: int = 10) -> Figure:
    """Some images of each class, drawn by a fixed seed."""
    order = np.random.default_rng(0).permutation(len(labels))
    shuffled = np.asarray(labels)[order]
    shown = enumerate(classes[:MOST_CLASSES_SHOWN])
    more = f"The first {MOST_CLASSES_SHOWN} of {len(classes)} classes"
    return grid(
        {name: images[order[shuffled == index][:count]] for index, name in shown},
        title=more if len(classes) > MOST_CLASSES_SHOWN else "",
    )


class Heat(NamedTuple):
    """A row of heatmaps, and the class that its network predicts for each image."""

    maps: Any
    predicted: Any = None


def overlays(
    images: Any, labels: Any, classes: Sequence[str], rows: Mapping[str, Heat], title: str = ""
) -> Figure:
    """The images under their true class, then each row's maps under its predictions.

    The images may have more pixels than the maps, which are stretched over them.
    """
    pictures = np.asarray(images)
    lines = 1 if max(map(len, classes)) <= CAPTION_LETTERS else 2
    captioned = 1 + sum(row.predicted is not None for row in rows.values())
    extra_inches = 0.5 + 0.14 * lines * captioned
    figure, axes = _tiles(["True class", *rows], len(pictures), pictures, extra_inches)

    def caption(axis: Any, label: int, truth: int) -> None:
        style = {} if label == truth else {"color": "#D55E00", "fontweight": "bold"}
        axis.set_title(_caption(classes[label]), fontsize=6.3, pad=2, **style)

    for column, (picture, truth) in enumerate(zip(pictures, map(int, labels), strict=True)):
        _draw(axes[0, column], picture, signed=False)
        caption(axes[0, column], truth, truth)
        for axis, row in zip(axes[1:, column], rows.values(), strict=True):
            _draw(axis, picture.mean(0, keepdims=True).astype(picture.dtype), signed=False)
            shown = axis.imshow(
                row.maps[column], cmap="inferno", vmin=0, vmax=1, alpha=0.6,
                extent=axis.images[0].get_extent(), interpolation="bilinear",
            )  # fmt: skip
            if row.predicted is not None:
                caption(axis, int(row.predicted[column]), truth)
    heading = "each network's prediction is above its map, and mistakes are bold"
    figure.suptitle(plain(f"{title}: {heading}" if title else heading.capitalize()))
    figure.colorbar(shown, ax=axes[1:], label="Share of the map's peak", ticks=[0, 1], aspect=25)
    return figure


def _caption(name: str) -> str:
    return plain(textwrap.fill(name, CAPTION_LETTERS, max_lines=2, placeholder="…"))


def _tiles(
    labels: list[str], columns: int, batch: np.ndarray, extra_inches: float = 0.45
) -> tuple[Figure, np.ndarray]:
    side = min((PAGE_INCHES - LABEL_INCHES) / columns, 1.1)
    height = extra_inches + len(labels) * side * batch.shape[-2] / batch.shape[-1]
    figure, flat = panels(len(labels), columns, height, LABEL_INCHES + columns * side)
    axes = flat.reshape(len(labels), columns)
    for axis in flat:
        axis.set(xticks=[], yticks=[], frame_on=False)
    for axis, label in zip(axes[:, 0], labels, strict=True):
        axis.set_ylabel(
            plain(textwrap.fill(label, 22, max_lines=3, placeholder="…")),
            rotation=0,
            ha="right",
            va="center",
        )
    return figure, axes


def _draw(axis: Any, tile: np.ndarray, signed: bool) -> None:
    signed = signed and tile.dtype != np.uint8
    if signed:
        values = 0.5 + tile / (2 * np.abs(tile).max() or 1)
    else:
        values = tile / 255 if tile.dtype == np.uint8 else tile
    values = values.transpose(1, 2, 0) if len(values) == 3 else values[0]
    axis.imshow(
        values, cmap="RdBu_r" if signed else "gray", vmin=0, vmax=1, interpolation="nearest"
    )
