"""The four datasets' layouts, in miniature, and the splits."""

import pickle
import shutil
import struct

import numpy as np
import pytest
import torch
import torchvision
from PIL import Image

from datainit import InputError
from datainit.data.datasets import load_dataset
from datainit.data.images import ImageSet
from datainit.data.splits import split
from datainit.errors import MissingDataset


def noise_set(labels, **fields):
    images = torch.randint(256, (len(labels), 1, 4, 4), dtype=torch.uint8)
    return ImageSet(images, torch.as_tensor(labels), list("abc"[: max(labels) + 1]), **fields)


@pytest.mark.parametrize("seed", range(6))
def test_folds_partition_the_data_and_keep_copies_and_groups_together(seed):
    random = np.random.default_rng(seed)
    groups = np.arange(300) // 10 if seed % 2 else None
    data = noise_set((random.random(300) < 0.3).astype(int), groups=groups)
    data.images[random.choice(300, 6)] = data.images[random.choice(300, 6)]
    splits = [split(data, fold) for fold in range(5)]
    assert sorted(np.concatenate([rows.test for rows in splits])) == list(range(300))
    assert np.array_equal(split(data, 7).val, splits[2].val)
    for rows in splits:
        assert sorted(np.concatenate(rows)) == list(range(300))
        for ids in [data.images.unique(dim=0, return_inverse=True)[1].numpy()] + [groups] * (
            seed % 2
        ):
            assert sum(len(set(ids[side])) for side in rows) == len(set(ids))
        if groups is None:
            assert abs(data.labels[rows.test].float().mean() - data.labels.float().mean()) < 0.04


def test_a_given_test_set_is_kept_and_its_copies_leave_training():
    data = noise_set([0, 1] * 30, parts=np.repeat(["train", "test"], [50, 10]))
    data.images[4] = data.images[58]
    rows = split(data, 3)
    assert rows.test.tolist() == list(range(50, 60)) and len(rows.val) == 5
    assert set(rows.train) | set(rows.val) == set(range(50)) - {4}


@pytest.mark.parametrize(
    "data, message",
    [
        (noise_set([0] * 20), "only one class, 'a'"),
        (noise_set([0] * 20 + [1] * 2), "too small.*\n  'b' has 2"),
        (noise_set([0, 1] * 20, groups=np.arange(40) // 10), "5 or more groups"),
        (
            noise_set(
                [0, 1] * 20, groups=np.arange(40) // 4, parts=np.repeat(["train", "test"], [30, 10])
            ),
            "more than one",
        ),
    ],
)
def test_data_that_cannot_be_split_is_explained(data, message):
    with pytest.raises(InputError, match=message):
        split(data)


@pytest.mark.parametrize(
    "name, hint",
    [
        ("mnist", "--download"),
        ("cifar10", "--download"),
        ("bees", "drivendata"),
        ("drivers", "kaggle"),
    ],
)
def test_a_missing_dataset_says_how_to_get_it(tmp_path, name, hint):
    with pytest.raises(MissingDataset, match=hint):
        load_dataset(name, tmp_path)
    assert not list(tmp_path.iterdir())


def test_mnist_opens_and_downloads_only_when_asked(tmp_path, digits, monkeypatch):
    def download(self):
        raw = tmp_path / "mnist" / "MNIST" / "raw"
        raw.mkdir(parents=True, exist_ok=True)
        for prefix, (images, labels) in zip(["train", "t10k"], digits, strict=True):
            header = struct.pack(">4i", 2051, len(labels), 28, 28)
            (raw / f"{prefix}-images-idx3-ubyte").write_bytes(header + images.numpy().tobytes())
            header = struct.pack(">2i", 2049, len(labels))
            (raw / f"{prefix}-labels-idx1-ubyte").write_bytes(
                header + labels.byte().numpy().tobytes()
            )

    monkeypatch.setattr(torchvision.datasets.MNIST, "download", download)
    load_dataset("mnist", tmp_path, download=True)
    monkeypatch.delattr(torchvision.datasets.MNIST, "download")
    data = load_dataset("mnist", tmp_path)
    assert all(map(torch.equal, data.pair(split(data).test), digits[1]))


def test_cifar10_is_the_same_from_its_archive_and_from_class_folders(tmp_path, monkeypatch):
    batches = tmp_path / "archive" / "cifar10" / "cifar-10-batches-py"
    batches.mkdir(parents=True)
    (batches / "batches.meta").write_bytes(pickle.dumps({"label_names": ["bird", "cat"]}))
    for name in [f"data_batch_{n}" for n in range(1, 6)] + ["test_batch"]:
        pixels = torch.randint(256, (4, 3072), dtype=torch.uint8).numpy()
        (batches / name).write_bytes(pickle.dumps({"data": pixels, "labels": [0, 1, 0, 1]}))
        for index, row in enumerate(pixels):
            folder = (
                tmp_path
                / "cifar10"
                / ("test" if "test" in name else "train")
                / ["bird", "cat"][index % 2]
            )
            folder.mkdir(parents=True, exist_ok=True)
            Image.fromarray(row.reshape(3, 32, 32).transpose(1, 2, 0)).save(
                folder / f"{name}{index}.png"
            )
    with pytest.raises(MissingDataset, match="damaged"):  # Not the official pickles, so not opened.
        load_dataset("cifar10", tmp_path / "archive")
    monkeypatch.setattr(torchvision.datasets.cifar, "check_integrity", lambda *_: True)
    archive, folders = (load_dataset("cifar10", root) for root in (tmp_path / "archive", tmp_path))
    for ours, theirs in zip(split(archive), split(folders), strict=True):
        assert all(map(torch.equal, archive.pair(ours), folders.pair(theirs)))


@pytest.mark.parametrize("packing", ["unpacked", "one zip", "zip beside", "zip for each part"])
@pytest.mark.parametrize("name", ["bees", "drivers"])
def test_a_competition_download_opens_as_it_comes(tmp_path, picture, name, packing):
    download, root = tmp_path / "download", tmp_path / "data"
    photos = "images" if name == "bees" else "imgs"
    table = download / ("train_labels.csv" if name == "bees" else "driver_imgs_list.csv")
    lines = ["id,genus" if name == "bees" else "subject,classname,img"]
    for index in range(4):
        label, folder = index % 2, "" if name == "bees" else f"c{index % 2}"
        picture(download / photos / "train" / folder / f"{index}.jpg", 50 + 100 * label, (640, 480))
        picture(download / photos / "test" / f"{index}.jpg")
        lines.append(
            f"{index},{label}.0" if name == "bees" else f"p{index // 2},c{label},{index}.jpg"
        )
    table.write_text("\n".join(lines))
    if packing == "unpacked":
        shutil.copytree(download, root / name)
    elif packing == "zip for each part":
        shutil.make_archive(root / name / photos, "zip", download, photos)
        shutil.make_archive(root / name / table.name, "zip", download, table.name)
    else:
        shutil.make_archive(root / name / ("all" if packing == "one zip" else ""), "zip", download)
    data = load_dataset(name, root, (6, 8))
    assert data.images.shape == (4, 3, 6, 8)
    assert (data.images.float().mean((1, 2, 3)) > 100).tolist() == data.labels.bool().tolist()
    assert data.classes == (
        ["Apis", "Bombus"] if name == "bees" else ["safe driving", "texting, right"]
    )
    assert name == "bees" or data.groups.tolist() == ["p0", "p1", "p0", "p1"]
