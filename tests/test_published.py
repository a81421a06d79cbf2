"""The published records, and the docs and figures that quote them."""

import re
import subprocess
import sys

import nbformat
import pandas as pd
import pytest

from datainit import exhibits, notebook_runner, summary, tables
from datainit.experiments import designs, records
from datainit.experiments.run import Run
from datainit.experiments.study import Study
from datainit.paths import PACKAGE

ROOT = PACKAGE.parent


def run_of(record):
    config = record["config"]
    return Run(**config | {"size": config["size"] and tuple(config["size"]), "source": ()})


@pytest.mark.parametrize("study", designs.STUDIES)
def test_a_study_holds_exactly_the_runs_of_its_full_design(study):
    found = {run_of(record): record for record in records.published(study)}
    plans = [arm.plan(found.get) for arm in designs.STUDIES[study]("full", lambda _: True)]
    assert {run for runs, _ in plans for run in runs} == set(found)


@pytest.mark.parametrize("study", designs.STUDIES)
def test_the_committed_tables_agree_with_the_records(study):
    found = records.published(study)
    for name, make in exhibits.EXHIBITS[study].items():
        if not (ROOT / "figures" / f"{study}-{name}.png").exists():
            text = (ROOT / "figures" / f"{study}-{name}.md").read_text("utf-8")
            assert text == tables.as_markdown(make(found)) + "\n"


@pytest.mark.parametrize(
    "page, table",
    [
        ("README.md", "step-ratio-ratios"),
        ("docs/eigen.md", "step-ratio-ratios"),
        ("docs/eigen.md", "ablation-gains"),
        ("docs/eigen.md", "other-datasets-table"),
        ("docs/heatmaps.md", "heatmaps-verdicts"),
        ("docs/methods.md", "mnist-ranking"),
    ],
)
def test_the_docs_quote_those_tables(page, table):
    assert (ROOT / "figures" / f"{table}.md").read_text("utf-8") in (ROOT / page).read_text("utf-8")


def test_links_in_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", ROOT / "data" / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page.name, target)


def test_a_published_run_can_be_repeated(tmp_path):
    """Another processor rounds differently, which moves a score about as much as a seed does."""
    published = next(
        record
        for record in summary.at_chosen_rates(records.published("heatmaps"))
        if (record["config"]["dataset"], record["config"]["method"]) == ("clutter", "eigen")
    )
    (again,) = Study([run_of(published)], results=tmp_path).run(jobs=1)
    assert again["layers"]["activation"] == pytest.approx(published["layers"]["activation"], 0.05)
    assert again["val"]["accuracy"] == pytest.approx(published["val"]["accuracy"], abs=0.025)
    assert again["test"]["accuracy"] == pytest.approx(published["test"]["accuracy"], abs=0.08)


REDRAW = """
import sys
from datainit.cli import main
main(sys.argv[1:], standalone_mode=False)
assert "torch" not in sys.modules
"""


def test_figures_need_no_torch_and_repeat_byte_for_byte(tmp_path):
    options = ["--format", "pdf", "--format", "svg", "--width", "column"]
    drawing = [
        subprocess.Popen([sys.executable, "-c", REDRAW, "figures", "--out", out, *options])
        for out in (tmp_path / "a", tmp_path / "b")
    ]
    assert [process.wait() for process in drawing] == [0, 0]
    first, second = ({p.name: p.read_bytes() for p in (tmp_path / d).iterdir()} for d in "ab")
    assert first == second and b"/FontFile2" in first["step-ratio-race.pdf"]
    assert len(pd.read_csv(tmp_path / "a" / "mnist-ranking.csv")) == len(designs.ALL_METHODS)


def test_cells_that_show_competition_photos_are_committed_empty():
    cells = [cell for path in notebook_runner.series() for cell in nbformat.read(path, 4).cells]
    tagged = [cell for cell in cells if "photos" in cell.metadata.get("tags", [])]
    assert tagged and not any(cell.outputs for cell in tagged)
