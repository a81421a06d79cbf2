"""What `initialize` did to each layer."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class LayerReport:
    name: str
    kind: str
    shape: tuple[int, ...]
    action: str = "kept"
    output_mean: float | None = None
    output_std: float | None = None
    note: str = ""


@dataclass
class Report:
    """One row for each layer, in execution order. `report["features.0"]` looks one up."""

    method: str
    samples: int
    layers: list[LayerReport]

    def __iter__(self) -> Iterator[LayerReport]:
        return iter(self.layers)

    def __len__(self) -> int:
        return len(self.layers)

    def __getitem__(self, name: str) -> LayerReport:
        return {layer.name: layer for layer in self.layers}[name]

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(map(asdict, self.layers))

    def __repr__(self) -> str:
        from tabulate import tabulate

        rows = [asdict(row) | {"shape": "×".join(map(str, row.shape))} for row in self.layers]
        table = tabulate(rows, headers="keys", floatfmt=".2f", disable_numparse=[0, 2])
        return f"{self.method}, from {self.samples} examples\n{table}"
