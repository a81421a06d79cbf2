"""Which datasets exist, whether each is on this machine, and how to get it. Needs no torch."""

from pathlib import Path
from typing import NamedTuple

from datainit.errors import MissingDataset


class Listing(NamedTuple):
    title: str
    marker: str = ""  # The file or folder that shows it is there.
    how_to_get: str = ""
    downloads: bool = False


_DOWNLOAD = "Pass --download, or use the full profile, to fetch it through torchvision."
DATASETS = {
    "mnist-sample": Listing("the bundled MNIST sample"),
    "clutter": Listing("cluttered digits"),
    "mnist": Listing("MNIST", "MNIST/raw/t10k-labels-idx1-ubyte", _DOWNLOAD, True),
    "cifar10": Listing("CIFAR-10", "cifar-10-batches-py", _DOWNLOAD, True),
    "bees": Listing(
        "bees",
        "train_labels.csv",
        "Sign in at https://www.drivendata.org/competitions/8/naive-bees-classifier/ and put the "
        "images and train_labels.csv in that folder, zipped or unpacked.",
    ),
    "drivers": Listing(
        "drivers",
        "driver_imgs_list.csv",
        "Sign in at https://www.kaggle.com/c/state-farm-distracted-driver-detection and put the "
        "download in that folder, zipped or unpacked.",
    ),
}


def sources(name: str, root: Path) -> list[Path]:
    """The folder and the zips that may hold a competition's download."""
    folder = root / name
    zips = [root / f"{name}.zip", *sorted(folder.glob("[!.]*.zip"))]
    return [path for path in [folder, *zips] if path.exists()]


def is_present(name: str, root: Path) -> bool:
    marker, folder = DATASETS[name].marker, root / name
    if not marker or (folder / marker).exists():
        return True
    if DATASETS[name].downloads:
        return name == "cifar10" and (folder / "train").is_dir()
    return any(path.is_file() for path in sources(name, root)) or any(folder.glob(f"*/{marker}"))


def is_available(name: str, root: Path, download: bool) -> bool:
    return is_present(name, root) or (download and DATASETS[name].downloads)


def require_present(name: str, root: Path) -> None:
    if not is_present(name, root):
        listing = DATASETS[name]
        raise MissingDataset(f"No {listing.title} data in {root / name}. {listing.how_to_get}")
