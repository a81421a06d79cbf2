"""What a training run returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class History:
    """One row for each evaluation. `history["val_accuracy"]` is a column."""

    device: str
    precision: str
    rows: list[dict[str, float]] = field(default_factory=list)
    diverged: bool = False
    graphed: bool = False  # Whether the steps were replayed from a CUDA graph.
    seconds: float = 0.0
    evaluation_seconds: float = 0.0

    def __getitem__(self, column: str) -> list[float]:
        return [row[column] for row in self.rows]

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.rows)

    def __repr__(self) -> str:
        from tabulate import tabulate

        table = tabulate(self.rows, headers="keys", floatfmt=".4g")
        ending = ", then diverged" if self.diverged else ""
        return f"{table}\n{self.seconds:.1f} s on {self.device} in {self.precision}{ending}"
