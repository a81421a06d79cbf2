"""Bring figures/, the tables in the docs and the notebooks' outputs up to the published records."""

import base64
import io
import re
import shutil
from pathlib import Path

import click
import nbformat
from PIL import Image

from datainit import exhibits, notebook_runner
from datainit.paths import PACKAGE, PUBLISHED

ROOT = PACKAGE.parent
FIGURES = ROOT / "figures"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
QUOTED_TABLE = re.compile(r"(<!-- table: ([\w-]+) -->\n)(?:\|.*\n)*")


def with_current_tables(text: str) -> str:
    return QUOTED_TABLE.sub(lambda m: m[1] + (FIGURES / f"{m[2]}.md").read_text("utf-8"), text)


def with_outputs(notebook: Path, executed: Path) -> nbformat.NotebookNode:
    """The notebook with what its executed copy displayed, less photos, streams and timings."""
    source, copy = (nbformat.read(path, as_version=4) for path in (notebook, executed))
    results = {cell.id: cell for cell in copy.cells}
    code = [cell for cell in source.cells if cell.cell_type == "code"]
    for count, cell in enumerate(code, 1):
        shown = [] if "photos" in cell.metadata.get("tags", []) else results[cell.id].outputs
        cell.execution_count, cell.outputs = count, [o for o in shown if "data" in o]
        for output in cell.outputs:
            if "execution_count" in output:
                output.execution_count = count
            if "image/png" in output.data:
                output.data["image/png"] = _with_palette(output.data["image/png"])
    return source


def _with_palette(encoded: str) -> str:
    """256 colours keep a committed notebook small."""
    with Image.open(io.BytesIO(base64.b64decode(encoded))) as picture:
        picture.convert("RGB").quantize().save(buffer := io.BytesIO(), "PNG", optimize=True)
    return base64.b64encode(buffer.getvalue()).decode()


@click.command(help=__doc__)
@click.argument("notebooks", nargs=-1)
@click.option("--figures-only", is_flag=True, help="Leave the notebooks as they are.")
def main(notebooks: tuple[str, ...], figures_only: bool) -> None:
    shutil.rmtree(FIGURES, ignore_errors=True)
    exhibits.redraw(PUBLISHED, FIGURES, ["png"])
    for page in PAGES:
        page.write_text(with_current_tables(page.read_text("utf-8")), "utf-8", newline="\n")
    parameters = {"data": str(ROOT / "data"), "out": str(ROOT / "out")}
    chosen = [*map(notebook_runner.find, notebooks)] or notebook_runner.series()
    for notebook in [] if figures_only else chosen:
        copy = ROOT / "out" / "notebooks" / notebook.name
        outcome = notebook_runner.execute(notebook, copy, parameters)
        if outcome.status == "failed":
            raise click.ClickException(f"{notebook.name}, cell {outcome.cell}: {outcome.message}")
        nbformat.write(with_outputs(notebook, copy), notebook)
        click.echo(f"Refreshed {notebook.name} in {outcome.seconds:.0f} s")


if __name__ == "__main__":
    main()
