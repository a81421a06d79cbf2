"""Data-dependent weight initialization for PyTorch, after Koturwar and Merchant (2017)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from datainit.checkpoints import load_classifier
    from datainit.data.images import load_images
    from datainit.errors import InputError
    from datainit.heatmaps import heatmap
    from datainit.initializers.initialize import initialize
    from datainit.training.loop import predict, train

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "heatmap",
    "initialize",
    "load_classifier",
    "load_images",
    "predict",
    "train",
]

# Imported on first use, so that the command line and the figures do not wait for torch.
_HOMES = {
    "InputError": "errors",
    "heatmap": "heatmaps",
    "load_classifier": "checkpoints",
    "initialize": "initializers.initialize",
    "load_images": "data.images",
    "predict": "training.loop",
    "train": "training.loop",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'datainit' has no attribute {name!r}")
    return getattr(import_module(f"datainit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
