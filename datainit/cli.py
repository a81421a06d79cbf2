"""The `datainit` command. Heavy imports are lazy, so that --help is instant."""

import re
import sys
from pathlib import Path
from typing import Any

import click

from datainit import __version__
from datainit.errors import InputError
from datainit.paths import NOTEBOOKS, PUBLISHED, require_outside
lazy from datainit import exhibits, html_report, notebook_runner, reproduction

FOLDER = click.Path(file_okay=False, path_type=Path)


class Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from error


def study_options(command: Any) -> Any:
    options = [
        click.option("--profile", type=click.Choice(["quick", "full"]), default="quick"),
        click.option(
            "--jobs", type=click.IntRange(0), default=0,
            help="Local workers; 0 is one for each GPU, or else for each core.",
        ),
        click.option("--scheduler", default="", metavar="ADDRESS", help="A Dask scheduler."),
    ]  # fmt: skip
    for option in reversed(options):
        command = option(command)
    return command


@click.group(cls=Commands, context_settings={"show_default": True})
@click.version_option(__version__)
def main() -> None:
    """Data-dependent weight initialization, and notebooks that put it to the test."""


@main.command()
@click.argument("notebooks", nargs=-1, metavar="[NOTEBOOK]...")
@study_options
@click.option("--data", type=FOLDER, default="data", help="The folder of datasets.")
@click.option("--out", type=FOLDER, default="out", help="For notebooks, figures and records.")
@click.option("--download", is_flag=True, help="Fetch MNIST and CIFAR-10 if they are needed.")
@click.option("-p", "extra", nargs=2, multiple=True, metavar="NAME VALUE", help="A parameter.")
@click.option("--dry-run", is_flag=True, help="List the runs and the missing datasets.")
def reproduce(
    notebooks: tuple[str, ...], extra: tuple[tuple[str, str], ...], dry_run: bool, **options: Any
) -> None:
    """Execute the notebooks through Papermill: all, or those named, as in 06 or mnist."""
    chosen = reproduction.select(notebooks, dict(extra))
    parameters = options | dict(extra)
    parameters |= {
        key: str(Path(parameters[key]).expanduser().resolve()) for key in ("data", "out")
    }
    if dry_run:
        click.echo("\n".join(reproduction.dry_run(chosen, parameters)))
        return
    outcomes = reproduction.run(chosen, parameters)
    click.echo(f"\n{reproduction.closing_table(outcomes)}\n\nResults are in {parameters['out']}")
    bad = {"failed", "skipped"} if notebooks else {"failed"}
    sys.exit(any(outcome.status in bad for outcome in outcomes))


@main.command()
@click.argument("path", required=False, default="")
@click.option("--labels", default="", metavar="FILE", help="A CSV or xlsx table of labels.")
@click.option("--group", default="", metavar="COLUMN", help="Keep each of these on one side.")
@click.option("--methods", multiple=True, metavar="A,B", help="By default the profile's.")
@study_options
@click.option("--out", type=FOLDER, default="out/compare", help="For the report and the model.")
@click.option(
    "--model", default="convnet-bn",
    help="convnet, convnet-bn, deep, resnet, a torchvision name or package.module:function.",
)  # fmt: skip
@click.option("--seeds", type=click.IntRange(1), help="By default 3, or 5 in the full profile.")
@click.option("--epochs", type=click.IntRange(1), help="By default up to 6, or 20 in full.")
@click.option("--size", type=click.IntRange(1), help="In pixels; by default 32, or 64 in full.")
@click.option("--flip", is_flag=True, help="Mirror images at random, if that keeps the label.")
@click.option("--file-column", default="", metavar="COLUMN", help="If the table is ambiguous.")
@click.option("--label-column", default="", metavar="COLUMN", help="If the table is ambiguous.")
@click.option("--encoding", default="", metavar="NAME", help="If the table is not Unicode.")
@click.option("--sheet", default="", metavar="NAME", help="If several sheets name images.")
def compare(out: Path, methods: tuple[str, ...], **options: Any) -> None:
    """Rank the initializers on the images at PATH, and write a report and the best model."""
    out = out.expanduser().resolve()
    given = {name: value for name, value in options.items() if value is not None}
    require_outside(out, given["path"])
    notebook = notebook_runner.find("10_your_images")
    copy = out / notebook.name
    outcome = notebook_runner.execute(
        notebook, copy, given | {"methods": ",".join(methods), "out": str(out)}
    )
    if outcome.error in ("InputError", "MissingDataset"):  # Name the option, not the argument.
        options_named = r"\b(labels|group|file_column|label_column|encoding|sheet)="
        raise InputError(
            re.sub(
                options_named, lambda m: f"--{m[1].replace('_', '-')} ", outcome.message
            ).replace(" .", ".")
        )
    if outcome.status == "failed":
        raise InputError(f"Cell {outcome.cell} of {copy}: {outcome.error}: {outcome.message}")
    html_report.write(html_report.parts_of(copy), out / "report.html")
    click.echo("\n\n".join([*outcome.notes, (out / "ranking.txt").read_text("utf-8")]))
    click.echo(f"\nReport: {out / 'report.html'}\nModel:  {out / 'model.pt'}")


@main.command()
@click.option(
    "--results", type=FOLDER, help="A folder with one for each study; by default the published."
)
@click.option("--out", type=FOLDER, default="out/figures")
@click.option(
    "--format", "formats", type=click.Choice(["pdf", "svg", "png"]), multiple=True,
    default=["png", "pdf"],
)  # fmt: skip
@click.option("--width", type=click.Choice(["column", "page", "slide"]), default="page")
def figures(results: Path | None, out: Path, formats: tuple[str, ...], width: str) -> None:
    """Redraw the charts and tables from run records, with no dataset and no training."""
    for path in exhibits.redraw(results or PUBLISHED, out, formats, width):
        click.echo(path)


@main.command()
@click.argument("folder", type=FOLDER, default="notebooks")
def notebooks(folder: Path) -> None:
    """Copy the notebooks to FOLDER for JupyterLab. Existing files are kept."""
    folder.mkdir(parents=True, exist_ok=True)
    for source in sorted(NOTEBOOKS.glob("*.ipynb")):
        if not (exists := (folder / source.name).exists()):
            (folder / source.name).write_bytes(source.read_bytes())
        click.echo(f"{'Kept  ' if exists else 'Copied'} {folder / source.name}")
