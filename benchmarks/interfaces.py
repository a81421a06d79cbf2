"""Everything that a user calls, on a small and a large input. The other benchmarks add peers."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
from torchvision.models import resnet18

import datainit
from benchmarks.init_cost import labelled
from benchmarks.measure import in_turns, show, timed
from benchmarks.photos import crops
from datainit import models, notebook_runner
from datainit.data.catalogue import is_present
from datainit.initializers.methods import METHODS
from datainit.paths import PUBLISHED


def command(*arguments: object) -> float:
    call = [sys.executable, "-m", "datainit", *map(str, arguments)]
    seconds, done = timed(subprocess.run, call, capture_output=True, text=True)
    if done.returncode and "skipped" not in done.stdout:
        raise click.ClickException(done.stdout + done.stderr)
    return seconds


def library(_: Path) -> None:
    small, large = labelled(256, 40), labelled(256, 72)
    columns = []
    for model, data in [(models.build("convnet", small[0], 10, 24), small), (resnet18(), large)]:
        calls: dict[str, Callable[[], object]] = {
            **{f"initialize, {m}": partial(datainit.initialize, model, data, m) for m in METHODS},
            "train, one epoch": partial(datainit.train, model, data, epochs=1, progress=False),
            "predict": partial(datainit.predict, model, data[0]),
            "heatmap": partial(datainit.heatmap, model, data[0]),
        }
        columns.append(in_turns(calls, rounds=3 if data is small else 1))
    rows = [[name, *(f"{column[name]:.2f} s" for column in columns)] for name in calls]
    show(["256 images", "6 convolutions, 40×40", "ResNet-18, 72×72"], rows)


def commands(scratch: Path) -> None:
    rows = [["--help", min(command("--help") for _ in range(5))]]
    shutil.copytree(PUBLISHED / "mnist", scratch / "one" / "mnist")
    for name, results in [("one study", scratch / "one"), ("all studies", PUBLISHED)]:
        rows.append(
            [f"figures, {name}", command("figures", "--results", results, "--out", scratch)]
        )
    for count in (200, 3000):
        folder = scratch / f"photos-{count}"
        for index, photo in enumerate(crops(count, 320, 240)):
            (path := folder / f"class-{index % 4}" / f"{index}.jpg").parent.mkdir(
                parents=True, exist_ok=True
            )
            photo.save(path)
        seconds = command("compare", folder, "--out", scratch / f"compare-{count}")
        rows.append([f"compare, {count:,} photos", seconds])
    show(["Command", "Time"], [[name, f"{seconds:.2f} s"] for name, seconds in rows])


def notebooks(scratch: Path) -> None:
    passes = {"No dataset": scratch / "none", "Again": scratch / "none"}
    if is_present("bees", Path("data")):
        passes["With the datasets"] = Path("data")
    calls = {path.stem: [path.stem] for path in notebook_runner.series()}
    calls["The series"] = []
    columns = [
        [
            command("reproduce", *names, "--data", data, "--out", scratch / f"out-{len(names)}")
            for names in calls.values()
        ]
        for data in passes.values()
    ]
    rows = zip(calls, *columns, strict=True)
    show(["Notebook", *passes], [[name, *(f"{s:.0f} s" for s in own)] for name, *own in rows])


PARTS = {"library": library, "commands": commands, "notebooks": notebooks}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts: tuple[str, ...]) -> None:
    for part in parts or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch))


if __name__ == "__main__":
    main()
