"""The command line, and every notebook, with no dataset at hand."""

import json
import subprocess
import sys

import nbformat
import pytest
from click.testing import CliRunner

import datainit
from datainit import InputError, cli, notebook_runner, parameters, reproduction
from datainit.paths import NOTEBOOKS

SERIES = notebook_runner.series()


def command(*arguments):
    return CliRunner().invoke(cli.main, [*map(str, arguments)], catch_exceptions=False)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scratch(*cells):
    settings = nbformat.v4.new_code_cell("count = 1", metadata={"tags": ["parameters"]})
    kernel = {"name": "python3", "language": "python", "display_name": "Python 3"}
    notebook = nbformat.v4.new_notebook(metadata={"kernelspec": kernel})
    notebook.cells = [settings, *map(nbformat.v4.new_code_cell, cells)]
    nbformat.write(notebook, "scratch.ipynb")
    return "scratch.ipynb"


@pytest.fixture(scope="module")
def reproduced(tmp_path_factory):
    """The output folder and the closing table of the whole quick series."""
    folder = tmp_path_factory.mktemp("series")
    call = [sys.executable, "-m", "datainit", "reproduce", "--jobs", "2", "--out", "a {folder}"]
    done = subprocess.run(call, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0 and not (folder / "data").exists(), done.stdout + done.stderr
    assert sorted(done.stderr.splitlines()) == [f"Finished {path.stem}" for path in SERIES]
    return folder / "a {folder}", done.stdout


@pytest.mark.parametrize("notebook", SERIES, ids=lambda path: path.stem)
def test_each_notebook_runs_and_leaves_a_small_copy_and_figures(notebook, reproduced):
    out, table = reproduced
    row = [line for line in table.splitlines() if line[:2].isdigit()][SERIES.index(notebook)]
    needs_data = notebook.stem in ("03_bees", "04_drivers", "05_cifar10")
    assert row.split()[:2] == [notebook.stem, "skipped" if needs_data else "ran"]
    assert ("Nothing was trained on" in row) == needs_data
    assert (out / "notebooks" / notebook.name).stat().st_size < 1e6
    pictures = list((out / "figures" / notebook.stem).glob("*.png"))
    assert pictures and all(path.with_suffix(".pdf").exists() for path in pictures)
    if (studies := notebook_runner.studies_of(notebook)) and not needs_data:
        listed = command("reproduce", notebook.stem, "--out", out, "--dry-run").output
        assert f"{studies[0]}: " in listed and "  done " in listed and "to run" not in listed
    if notebook.stem == "06_mnist":
        assert "Used the bundled MNIST sample" in row
    if notebook.stem == "11_report":
        page = (out / "report.html").read_text("utf-8")
        assert page.count('src="data:image/png') == len(pictures) == page.count("src=")
        assert "<td>not reproduced in our setup</td>" in page and "href=" not in page


def test_skipping_a_notebook_that_was_asked_for_is_a_failure():
    result = command("reproduce", "05")
    assert result.exit_code == 1 and "05_cifar10  skipped" in result.output


@pytest.mark.parametrize(
    "notebooks, changes, kernels",
    [
        (SERIES, {}, 3),
        (SERIES[:2], {}, 2),
        (SERIES, {"jobs": "1"}, 1),
        ([*SERIES, NOTEBOOKS / "mine.ipynb"], {}, 1),
        (SERIES, {"profile": "full"}, 1),
        (SERIES, {"download": "true"}, 1),
        (SERIES, {"scheduler": "tcp://127.0.0.1:8786"}, 1),
        (SERIES, {"results": "out/studies/quick"}, 1),
    ],
)
def test_only_short_independent_notebooks_run_side_by_side(notebooks, changes, kernels):
    usual = {"profile": "quick", "download": False, "scheduler": "", "jobs": 3}
    assert reproduction.kernels_for(notebooks, usual | changes) == kernels


def test_plain_papermill_takes_parameters(tmp_path):
    arguments = [NOTEBOOKS / "01_pca.ipynb", "copy.ipynb", "-p", "block", "4", "-p", "out", "there"]
    subprocess.run([sys.executable, "-m", "papermill", *arguments], check=True)
    assert (tmp_path / "there" / "figures" / "01_pca" / "kernels.png").exists()


@pytest.mark.parametrize(
    "code, message",
    [
        ("1 / 0", "ZeroDivisionError"),
        ("import sys; sys.exit(0)", "SystemExit"),
        ("import os; os._exit(1)", "DeadKernel"),
    ],
)
def test_a_failure_names_the_notebook_and_the_cell(code, message):
    result = command("reproduce", scratch("pass", code, "pass"), "-p", "count", 2)
    assert result.exit_code == 1 and f"cell 3: {message}" in result.output
    assert "scratch     failed" in result.output


@pytest.mark.skipif(sys.platform == "win32", reason="It sends a POSIX signal.")
def test_ctrl_c_stops_the_command_at_once():
    notebook = scratch("import os, time; os.kill(os.getppid(), 2); time.sleep(60)")
    start = "import signal; signal.signal(2, signal.default_int_handler); import datainit.__main__"
    call = [sys.executable, "-c", start, "reproduce", notebook]
    done = subprocess.run(call, capture_output=True, text=True, timeout=50)
    assert done.returncode == 1 and done.stderr.split() == ["Running", "scratch", "Aborted!"]


def test_the_kernel_is_this_python_whatever_is_installed(tmp_path, monkeypatch):
    (folder := tmp_path / "kernels" / "python3").mkdir(parents=True)
    (folder / "kernel.json").write_text(
        json.dumps({"argv": ["no-such-python"], "language": "python"})
    )
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    notebook = scratch(f"import sys; assert sys.prefix == {sys.prefix!r} and count == '5'")
    assert command("reproduce", notebook, "-p", "count", 5).exit_code == 0


@pytest.mark.parametrize(
    "arguments, message",
    [(["00", "-p", "step", "5"], "'step'; choose from out, steps"), (["99"], "No notebook '99'")],
)
def test_a_misspelling_is_refused_with_the_valid_names(arguments, message):
    result = command("reproduce", *arguments)
    assert result.exit_code == 1 and message in result.output


def test_a_dry_run_lists_runs_and_missing_datasets_and_writes_nothing(tmp_path):
    listed = command("reproduce", "--profile", "full", "--dry-run").output
    assert "no data bees convnet eigen adam lr=0.004" in listed and "Missing: drivers" in listed
    assert not list(tmp_path.iterdir())


def test_string_parameters_are_read_as_meant():
    assert [parameters.flag("", text) for text in ("false", "True", False, 1)] == [False, True] * 2
    for text in ("he,eigen", "['he', 'eigen']", ["he", "eigen"], "he eigen"):
        assert parameters.words(text) == ["he", "eigen"]
    with pytest.raises(InputError, match="flip must be true or false"):
        parameters.flag("flip", "maybe")


def test_notebooks_are_copied_without_overwriting(tmp_path):
    (tmp_path / SERIES[0].name).write_text("mine")
    command("notebooks", tmp_path)
    assert (tmp_path / SERIES[0].name).read_text() == "mine"
    assert (tmp_path / SERIES[1].name).read_bytes() == SERIES[1].read_bytes()


DARK, LIGHT = r"$\dark_$ *1*", "<script>alert(1)</script>"


@pytest.fixture
def photos(tmp_path, picture):
    lines = ["photo;who;label"]
    for index in range(60):
        picture(tmp_path / "photos" / f"{index}.png", 40 if index % 3 else 200)
        lines.append(f"{index};p{index // 6};{DARK if index % 3 else LIGHT}")
    picture(tmp_path / "photos" / "<b>stray.png" if sys.platform != "win32" else tmp_path / "x.png")
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    return "compare", "photos", "--labels", "labels.csv", "--size", 12, "--jobs", 1


def test_compare_ranks_reports_and_leaves_a_model(photos, tmp_path, picture):
    (tmp_path / "mine.py").write_text(
        "from torch import nn\ndef net(classes):\n    return nn.Sequential("
        "nn.Conv2d(3, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(400, classes))"
    )
    result = command(
        *photos, "--group", "who", "--methods", "he,eigen", "--seeds", 2, "--model", "mine:net"
    )
    assert result.exit_code == 0, result.output
    assert "Test AUC" in result.output and "cannot be told apart" in result.output
    page = (tmp_path / "out" / "compare" / "report.html").read_text("utf-8")
    assert page.count('src="data:image/png') == 7 == page.count("src=") and "href=" not in page
    assert "<script" not in page and "<b>" not in page
    with pytest.raises(InputError, match="network='mine:net'"):
        datainit.load_classifier(tmp_path / "out" / "compare" / "model.pt")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        model = datainit.load_classifier(tmp_path / "out" / "compare" / "model.pt", "mine:net")
    for level, expected in [(45, DARK), (190, LIGHT)]:
        assert next(iter(model.predict(picture(tmp_path / "new.jpg", level, (50, 30))))) == expected


@pytest.mark.parametrize(
    "options, message",
    [
        (["--group", "person"], "no column is called 'person'"),
        (["--model", "resnet19"], "Unknown network"),
    ],
)
def test_compare_stops_before_training_with_one_message(photos, tmp_path, options, message):
    result = command(*photos, *options)
    assert result.exit_code == 1 and message in result.output and "Traceback" not in result.output
    assert not list(tmp_path.rglob("*.json"))
