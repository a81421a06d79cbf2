"""`load_images` on folders, zips and image files as they really come."""

import os
import shutil
import warnings

import numpy as np
import pytest
import torch
from PIL import Image

from datainit import InputError, load_images
from datainit.data import cache, decode, files
from datainit.errors import DataWarning


@pytest.fixture
def pets(tmp_path, picture):
    for index in range(3):
        picture(tmp_path / "pets" / "cat" / f"{index}.png", 50)
        picture(tmp_path / "pets" / "dog" / "indoors" / f"{index}.JPG", 200, (20, 9))
    return tmp_path / "pets"


def levels(data):
    return [
        (data.classes[label], round(image.float().mean().item(), -1))
        for image, label in zip(data.images, data.labels, strict=True)
    ]


def test_folders_and_zips_agree_and_clutter_is_no_class(pets, picture, tmp_path):
    for name in [".ipynb_checkpoints/a.png", "cat/.ipynb_checkpoints/a.png", "__MACOSX/cat/a.png"]:
        picture(pets / name)
    for name in [".DS_Store", "cat/._0.png", "cat/Thumbs.db", "README.md"]:
        (pets / name).write_bytes(b"junk")
    before = sorted(pets.rglob("*"))
    with warnings.catch_warnings(action="error"):
        found = load_images(pets, size=(6, 10))
        zipped = load_images(
            shutil.make_archive(tmp_path / "z", "zip", tmp_path, "pets"), size=(6, 10)
        )
    assert found.images.shape == (6, 3, 6, 10) and found.images.dtype == torch.uint8
    assert levels(found) == [("cat", 50)] * 3 + [("dog", 200)] * 3 == levels(zipped)
    assert torch.equal(found.images, zipped.images) and sorted(pets.rglob("*")) == before


def test_labels_match_by_name_when_a_part_lacks_a_class(tmp_path, picture):
    for name, level in [
        ("Train/ant/0", 10),
        ("Train/bee/0", 90),
        ("valid/bee/0", 90),
        ("test/bee/0", 90),
        ("test/loose", 0),
    ]:
        picture(tmp_path / f"{name}.png", level)
    with pytest.warns(DataWarning, match=r"without a label are left out \(1\):\n  test/loose.png"):
        found = load_images(tmp_path)
    assert levels(found) == [("ant", 10)] + [("bee", 90)] * 3 and found.unlabelled == 1
    assert found.parts.tolist() == ["train", "train", "test", "val"]


@pytest.mark.parametrize("names", [["bus", "train"], ["2", "10"]])
def test_a_class_may_be_called_train_or_be_a_number(tmp_path, picture, names):
    for name in names:
        picture(tmp_path / name / "0.png")
    found = load_images(tmp_path)
    assert found.classes == names and found.parts is None


def read_one(tmp_path, image, name, size=None, **options):
    (tmp_path / "a").mkdir()
    image.save(tmp_path / "a" / name, **options)
    return load_images(tmp_path, size=size).images[0].int()


ORANGE = Image.new("RGB", (4, 4), (255, 102, 0))


@pytest.mark.parametrize(
    "image, name, options, expected",
    [
        (ORANGE.convert("P"), "x.gif", {}, [255, 102, 0]),
        (ORANGE.convert("CMYK"), "x.jpg", {}, [255, 102, 0]),
        (ORANGE.convert("RGBA"), "x.jpg", {"format": "PNG"}, [255, 102, 0]),
        (Image.new("RGBA", (4, 4), (0, 0, 0, 0)), "x.png", {}, [255] * 3),
        (Image.new("L", (4, 4), 77), "x.bmp", {}, [77]),
        (Image.new("1", (4, 4), 1), "x.png", {}, [255]),
        (Image.fromarray(np.full((4, 4), 100 * 257, np.uint16)), "x.png", {}, [100]),
        (Image.fromarray(np.full((4, 4), 100 * 257, ">u2")), "x.tif", {}, [100]),
        (Image.fromarray(np.full((4, 4), 0.2, np.float32)), "x.tiff", {}, [51]),
    ],
)
def test_every_mode_is_read_as_a_viewer_shows_it(tmp_path, image, name, options, expected):
    assert read_one(tmp_path, image, name, **options)[:, 1, 1].tolist() == pytest.approx(
        expected, abs=2
    )


@pytest.mark.parametrize("name", ["x.jpg", "x.png", "x.tif"])
def test_exif_rotation_is_applied(tmp_path, name):
    upright = np.zeros((160, 80), np.uint8)
    upright[:80, :40] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    found = read_one(tmp_path, Image.fromarray(np.rot90(upright)), name, (16, 8), exif=exif)
    assert found[0, :7, :3].min() > 240 and found[0, 9:].max() < 15 and found[0, :, 5:].max() < 15


def test_every_bad_file_is_listed_by_path(pets, picture):
    whole = picture(pets / "cat" / "cut.jpg", size=(99, 99))
    whole.write_bytes(whole.read_bytes()[:1500])
    (pets / "dog" / "empty.png").touch()
    (pets / "dog" / "phone.heic").write_bytes(b"....")
    with pytest.raises(InputError, match=r"(?s)\(3\).*cat/cut.jpg.*dog/empty.png.*dog/phone.heic"):
        load_images(pets)


def test_a_copy_in_two_classes_is_pointed_out(pets):
    shutil.copy(pets / "cat" / "0.png", pets / "dog")
    with pytest.warns(DataWarning, match=r"cat/0.png \(cat\) and dog/0.png \(dog\)"):
        load_images(pets)


def test_worker_processes_give_the_same_pixels_and_faults(pets, tmp_path, monkeypatch):
    archive = shutil.make_archive(tmp_path / "z", "zip", pets)
    expected = load_images(pets, size=8).images
    monkeypatch.setattr(decode, "THREADED_FILES", 0)
    monkeypatch.setattr(decode, "CHUNK", 2)
    monkeypatch.setenv("DATAINIT_CACHE", str(tmp_path / "another"))
    assert all(torch.equal(load_images(path, size=8).images, expected) for path in (pets, archive))
    (pets / "dog" / "empty.png").touch()
    with pytest.raises(InputError, match="dog/empty.png"):
        load_images(pets)


def test_the_cache_is_used_and_notices_every_change(pets, picture, monkeypatch):
    calls, original = [], cache.decode_all
    monkeypatch.setattr(cache, "decode_all", lambda *a: calls.append(1) or original(*a))
    assert levels(load_images(pets)) == levels(load_images(pets)) and len(calls) == 1
    changed = picture(pets / "cat" / "0.bmp", 10)
    assert levels(load_images(pets))[0] == ("cat", 10)
    stamp = changed.stat()
    picture(changed, 120)  # The same size and, below, the same time.
    os.utime(changed, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert levels(load_images(pets))[0] == ("cat", 120) or os.name == "nt"
    changed.rename(pets / "dog" / "0.bmp")
    assert ("dog", 120) in levels(load_images(pets))
    (stored,) = os.scandir(os.environ["DATAINIT_CACHE"])
    os.truncate(stored.path, 300)
    assert ("dog", 120) in levels(load_images(pets))


def test_limits_say_what_to_change(pets, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"Set size to \d+ or less"):
        load_images(pets, size=10**6)
    monkeypatch.setattr(decode, "MOST_PIXELS", 150)
    with pytest.raises(InputError, match="0.JPG: over the limit"):
        load_images(pets)
    monkeypatch.setattr(files, "MOST_ZIP_BYTES", 100)
    with pytest.raises(InputError, match="Unpack it"):
        load_images(shutil.make_archive(tmp_path / "z", "zip", pets))


@pytest.mark.parametrize(
    "path, options, message",
    [
        ("nowhere", {}, "does not exist"),
        ("pets/cat", {}, "Put each class in a folder"),
        ("pets/cat/0.png", {}, "not a folder or a whole zip"),
        ("pets", {"size": 0}, "size must be"),
        ("pets", {"size": None}, "size differs"),
        ("pets", {"group": "who"}, "need a table"),
        ("pets", {"labels": "no.csv"}, "no.csv does not exist"),
    ],
)
def test_bad_arguments_are_named(pets, path, options, message):
    with pytest.raises(InputError, match=message):
        load_images(pets.parent / path, **options)
