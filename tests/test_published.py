"""The published records, and the docs and figures that quote them."""

import re
import subprocess
import sys
from dataclasses import replace

import nbformat
import pandas as pd
import pytest

from datainit import notebook_runner, overview, summary
from datainit.experiments import designs, recipes, records
from datainit.experiments.execute import LIBRARIES
from datainit.experiments.run import Run
from datainit.experiments.study import Study
from datainit.paths import PACKAGE, PUBLISHED
from tools import refresh

ROOT = PACKAGE.parent


def run_of(record):
    config = record["config"]
    return Run(**config | {"size": config["size"] and tuple(config["size"]), "source": ()})


@pytest.mark.parametrize("study", designs.STUDIES)
def test_a_study_holds_exactly_the_runs_of_its_full_design(study):
    found = {run_of(record): record for record in records.published(study)}
    plans = [arm.plan(found.get) for arm in designs.STUDIES[study]("full", lambda _: True)]
    assert {run for runs, _ in plans for run in runs} == set(found)


@pytest.mark.parametrize("dataset", recipes.RECIPES)
def test_a_recipes_baseline_led_the_screening(dataset):
    runs = summary.runs_table(records.published(f"{dataset}-recipe"))
    screened = runs[runs["steps"] == runs["steps"].min()]
    assert summary.best_baseline(screened) == recipes.RECIPES[dataset].baseline


@pytest.mark.parametrize("page", refresh.PAGES, ids=lambda path: path.name)
def test_the_docs_quote_the_committed_tables(page):
    text = page.read_text("utf-8")
    assert refresh.with_current_tables(text) == text
    if page.name in ("README.md", "results.md"):
        assert "<!-- table: overview-" in text and refresh.QUOTED_TABLE.search(text)


def test_each_published_run_has_its_versions_in_a_constraints_file():
    pinned = [set(path.read_text("utf-8").lower().split()) for path in ROOT.glob("constraints/*")]
    for path in PUBLISHED.glob("*/*.json"):
        versions = records.read(path)["versions"]
        used = {f"{name}=={versions[name].partition('+')[0]}" for name in LIBRARIES}
        assert any(used <= pins for pins in pinned), path


def test_the_index_names_notebooks_and_files_that_exist():
    for _, notebook, file in overview.INDEX:
        text = notebook_runner.find(notebook).read_text("utf-8")
        if "/" in file:  # As in "pca_drivers", whose dataset the notebook fills in.
            name = file.removeprefix(f"{notebook}/")
            assert f'{name}\\"' in text or f"{name.partition('_')[0]}_{{" in text, file
        else:
            assert list(refresh.FIGURES.glob(f"{file}.*")), file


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


def test_the_start_of_a_replication_run_can_be_repeated(tmp_path):
    """The bundled digits are only a sample of its data, so only its start can be compared."""
    published = next(r for r in records.published("mnist-paper") if r["config"]["method"] == "he")
    run = replace(run_of(published), dataset="mnist-sample", steps=1, evaluations=1)
    (again,) = Study([run], results=tmp_path).run(jobs=1)
    assert again["layers"]["weight"] == pytest.approx(published["layers"]["weight"], 1e-3)
    assert again["layers"]["activation"] == pytest.approx(published["layers"]["activation"], 0.15)


def test_figures_need_no_torch_repeat_byte_for_byte_and_match_the_committed_tables(tmp_path):
    options = ["--format", "pdf", "--format", "svg", "--width", "column"]
    (tmp_path / "torch.py").write_text("raise SystemExit('torch was imported')")
    for out in "ab":  # `-m` puts that torch first on the path, in the workers too.
        command = [sys.executable, "-m", "datainit", "figures", "--out", out, *options]
        subprocess.run(command, cwd=tmp_path, check=True)
    first, second = ({p.name: p.read_bytes() for p in (tmp_path / d).iterdir()} for d in "ab")
    assert first == second and b"/FontFile2" in first["step-ratio-race.pdf"]
    assert len(pd.read_csv(tmp_path / "a" / "mnist-ranking.csv")) == len(designs.ALL_METHODS)
    committed = {path.name: path.read_text("utf-8") for path in refresh.FIGURES.glob("*.md")}
    assert committed == {name: text.decode() for name, text in first.items() if name[-3:] == ".md"}


def test_cells_that_show_competition_photos_are_committed_empty():
    cells = [cell for path in notebook_runner.series() for cell in nbformat.read(path, 4).cells]
    tagged = [cell for cell in cells if "photos" in cell.metadata.get("tags", [])]
    assert tagged and not any(cell.outputs for cell in tagged)


@pytest.mark.parametrize("notebook", notebook_runner.series(), ids=lambda path: path.stem)
def test_a_committed_notebook_is_small_and_readable_without_running(notebook):
    outputs = [o for cell in nbformat.read(notebook, 4).cells for o in cell.get("outputs", [])]
    kinds = {kind for output in outputs for kind in output.get("data", ["stream or error"])}
    assert "image/png" in kinds and kinds <= {
        "image/png",
        "text/markdown",
        "text/html",
        "text/plain",
    }
    texts = " ".join(str(v) for o in outputs for k, v in o.data.items() if k != "image/png")
    assert (
        not re.search(r"(?<![\w<.)])/\w+/|[A-Z]:\\|it/s", texts) and notebook.stat().st_size < 1e6
    )
