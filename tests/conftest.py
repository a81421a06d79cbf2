import numpy as np
import pytest
import torch
from PIL import Image

from datainit.paths import PACKAGE


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("DATAINIT_CACHE", str(tmp_path_factory.mktemp("cache")))
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def digits():
    """1,500 training and 500 validation digits, as two (images, labels) pairs."""
    with np.load(PACKAGE / "data" / "mnist_sample.npz") as sample:
        images, labels = torch.tensor(sample["images"]), torch.tensor(sample["labels"]).long()
    return (images[:1500], labels[:1500]), (images[1500:2000], labels[1500:2000])


@pytest.fixture
def picture():
    """Writes an image of one grey level with a little noise, so that no two are identical."""
    random = np.random.default_rng(0)

    def write(path, level=100, size=(12, 12)):
        path.parent.mkdir(parents=True, exist_ok=True)
        noise = random.integers(-4, 5, (size[1], size[0], 3))
        Image.fromarray((level + noise).clip(0, 255).astype(np.uint8)).save(path, quality=98)
        return path

    return write
