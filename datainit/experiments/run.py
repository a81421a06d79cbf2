"""One training run, described by plain values."""

from dataclasses import dataclass

OWN = "own"  # The dataset of a run on the user's images.


@dataclass(frozen=True)
class Run:
    dataset: str
    method: str
    network: str = "convnet"
    width: int = 16
    size: tuple[int, int] | None = None  # Photos are resized to this height and width.
    pixels: str = "standardised"  # Or "0-1", or "0-255".
    subset: int = 0  # Train on this many images only, if not 0.
    imbalance: float = 1.0  # In the subset: its largest class over its smallest.
    steps: int = 600
    batch_size: int = 64
    optimizer: str = "adam"
    lr: float = 2e-3
    schedule: str = "one-cycle"
    weight_decay: float = 0.0
    shift: int = 0
    flip: bool = False
    erase: int = 0
    smoothing: float = 0.0
    evaluations: int = 5
    explain: bool = False  # Also measure the trained network's heatmaps against their controls.
    seed: int = 0  # Also the test fold, where the dataset has no test set of its own.
    source: tuple[tuple[str, str], ...] = ()  # For the user's images: `load_images`' arguments.

    def __post_init__(self) -> None:
        if self.flip and self.dataset not in ("bees", "cifar10", OWN):
            raise ValueError(f"A flip changes the label of an image in {self.dataset}.")

    def __str__(self) -> str:
        return (
            f"{self.dataset} {self.network} {self.method} {self.optimizer} lr={self.lr:g} "
            f"steps={self.steps} seed={self.seed}"
        )
