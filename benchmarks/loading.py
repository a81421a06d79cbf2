"""`load_images` beside torchvision's ImageFolder, and how it grows with the number of images."""

import io
import os
import shutil
import tempfile
from pathlib import Path

import click
import torch

import datainit
from benchmarks.measure import in_new_process, show, timed


def write_photos(folder: Path, count: int, width: int, height: int, quality: int) -> None:
    from benchmarks.photos import crops

    contents = []
    for crop in crops(min(count, 200), width, height):
        crop.save(buffer := io.BytesIO(), "JPEG", quality=quality)
        contents.append(buffer.getvalue())
    for label in range(10):
        (folder / str(label)).mkdir(parents=True)
    for index in range(count):
        (folder / str(index % 10) / f"{index}.jpg").write_bytes(contents[index % len(contents)])


def image_folder(folder: Path) -> torch.Tensor:
    from torchvision import datasets, transforms

    from benchmarks.usual import WORKER_START

    to_tensor = transforms.Compose([transforms.Resize((64, 64)), transforms.PILToTensor()])
    loader = torch.utils.data.DataLoader(
        datasets.ImageFolder(folder, to_tensor),
        64,
        num_workers=2,
        multiprocessing_context=WORKER_START,
    )
    return torch.cat([images for images, _ in loader])


def seconds_to_load(folder: Path, size: int) -> list[float]:
    """The first load and the second, in a process that has imported what it needs."""
    load = datainit.load_images
    shutil.rmtree(os.environ["DATAINIT_CACHE"], ignore_errors=True)
    return [timed(load, folder, size=size)[0] for _ in range(2)]


def beside_image_folder(folder: Path, count: int, quality: int) -> list[object]:
    write_photos(folder, count, 640, 480, quality)
    rounds = []
    for _ in range(3):
        rounds.append(
            [timed(image_folder, folder)[0], *in_new_process(seconds_to_load, folder, 64)[0]]
        )
    rival, *ours = torch.tensor(rounds).median(0).values.tolist()
    kilobytes = sum(path.stat().st_size for path in folder.rglob("*.jpg")) / count / 1000
    return [
        f"{count:,} of {kilobytes:.0f} kB",
        f"{rival:.2f} s",
        *(f"{s:.2f} s, {rival / s:.1f}×" for s in ours),
    ]


@click.command(help=__doc__)
@click.option("--growth/--no-growth", default=True)
def main(growth: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DATAINIT_CACHE"] = str(Path(scratch, "cache"))
        rows = [
            beside_image_folder(Path(scratch, f"photos-{count}"), count, quality)
            for count, quality in [(500, 75), (5000, 75), (3000, 92)]
        ]
        show(["640×480 JPEGs to 64×64", "ImageFolder", "First load", "Second load"], rows)
        rows = []
        for count in (20_000, 200_000) if growth else ():
            write_photos(folder := Path(scratch, str(count)), count, 32, 32, 75)
            seconds, peak = in_new_process(seconds_to_load, folder, 32)
            rows.append([f"{count:,}", *(f"{s:.1f} s" for s in seconds), f"{peak:.2f} GB"])
        show(["Images of 32×32", "First load", "Second load", "Peak memory"], rows)


if __name__ == "__main__":
    main()
