"""One look for every figure, and files that come out the same each time."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from datainit.labels import method_name

PAGE_INCHES, COLUMN_INCHES = 7.0, 3.4
SLIDE_ZOOM = 1.6
_WIDTH: ContextVar[str] = ContextVar("width", default="page")
# Okabe and Ito's colours, which colour-blind readers can tell apart; dashes separate the baselines.
_LINES = {
    "eigen": ("#D55E00", "-"),
    "statistics": ("#0072B2", "-"),
    "statistics-covariance": ("#785EF0", "--"),
    "statistics-scalar": ("#882255", ":"),
    "pca": ("#009E73", "-"),
    "pca-he": ("#009E73", "--"),
    "pca-unit": ("#117733", ":"),
    "he": ("#000000", "--"),
    "he-zero": ("#000000", ":"),
    "xavier": ("#E69F00", "--"),
    "orthogonal": ("#56B4E9", "-."),
    "torch": ("#888888", "--"),
    "lsuv": ("#CC79A7", "-."),
}
_STYLE = sns.axes_style("ticks") | {
    "font.family": "DejaVu Sans",
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "image.cmap": "viridis",
    "pdf.fonttype": 42,
    "svg.hashsalt": "datainit",
    "savefig.dpi": 130,
}
_NO_DATE = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}}


def line(method: str) -> dict[str, Any]:
    colour, dashes = _LINES.get(method, ("#555555", "-"))
    return {"color": colour, "linestyle": dashes, "label": method_name(method)}


def plain(text: object) -> str:
    """Text that matplotlib will not read as mathematics."""
    return str(text).replace("$", r"\$")


@contextmanager
def laid_out_for(width: str) -> Iterator[None]:
    """Draw charts for a "column", a "page" or a "slide"."""
    token = _WIDTH.set(width)
    try:
        yield
    finally:
        _WIDTH.reset(token)


def panels(
    rows: int = 1, columns: int = 1, height: float = 2.6, width: float = PAGE_INCHES, **options: Any
) -> tuple[Figure, np.ndarray]:
    """A figure and a flat array of its axes. The sizes are for a page; a column stacks them."""
    mpl.rcParams.update(_STYLE)
    if _WIDTH.get() == "column":
        height = 0.3 + height * max(1, 0.8 * columns)
        rows, columns, width = rows * columns, 1, COLUMN_INCHES
    elif _WIDTH.get() == "slide":
        height, width = SLIDE_ZOOM * height, SLIDE_ZOOM * width
        zoomed = ["font.size", "axes.titlesize", "lines.linewidth"]
        larger: dict[Any, float] = {name: SLIDE_ZOOM * _STYLE[name] for name in zoomed}
        mpl.rcParams.update(larger)
    figure = Figure((width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options).ravel()


def shared_legend(figure: Figure, axes: Sequence[Any] | np.ndarray) -> None:
    entries = {
        label: handle
        for axis in axes
        for handle, label in zip(*axis.get_legend_handles_labels(), strict=True)
    }
    if _WIDTH.get() != "column":
        figure.legend(entries.values(), entries, loc="outside right center")
        return
    lowest = figure.axes[-1]
    lowest.legend(
        entries.values(), entries, loc="upper center", ncols=2, fontsize="small",
        bbox_to_anchor=(0.45, 0), borderaxespad=4.5, columnspacing=1,
    )  # fmt: skip
    figure.set_figheight(figure.get_figheight() + 0.1 * len(entries))


def headline(figure: Figure, text: str) -> None:
    letters = int(figure.get_figwidth() * 110 / mpl.rcParams["font.size"])
    figure.suptitle(plain(textwrap.fill(text, letters)))


def save(figure: Figure, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(engine := figure.get_layout_engine(), ConstrainedLayoutEngine):
        engine.execute(figure)  # Once: `savefig` would lay out, and draw twice, for each format.
        figure.set_layout_engine(None)
    figure.savefig(path, metadata=_NO_DATE.get(path.suffix))


def credit(figure: Figure, source: str) -> Figure:
    """Say under the figure whose runs it shows."""
    figure.supxlabel(plain(source), x=0.995, ha="right", fontsize="small", color="#555555")
    return figure
