import errno
import json
import math
import os
import subprocess
import sys
import time
from dataclasses import asdict, replace

import pytest
import torch
from scipy import stats

from datainit import InputError, summary
from datainit.experiments import identity, records, workers
from datainit.experiments.arms import Arm
from datainit.experiments.run import OWN, Run
from datainit.experiments.study import Study
from datainit.paths import PUBLISHED

RUN = Run("mnist-sample", "he", width=4, steps=6, evaluations=2)
RUNS = [replace(RUN, seed=seed) for seed in range(3)]


@pytest.fixture
def executed(monkeypatch):
    runs, original = [], workers.execute
    monkeypatch.setattr(
        workers, "execute", lambda task, device: runs.append(task.run) or original(task, device)
    )
    return runs


def test_a_record_holds_what_the_charts_need(tmp_path):
    (record,) = Study([RUN], results=tmp_path).run(jobs=1)
    (path,) = tmp_path.iterdir()
    assert json.loads(path.read_text()) == record and path.stat().st_size < 4000
    confusion = torch.tensor(record["confusion"])
    assert (
        record["test"]["accuracy"] == pytest.approx(confusion.trace() / 1000)
        and confusion.sum() == 1000
    )
    assert record["curves"]["step"] == [3, 6] and len(record["layers"]["turned"]) == 6
    assert record["format"] == 1 and record["versions"]["code"] == identity.code_digest()


def test_only_what_is_missing_damaged_or_changed_is_run(tmp_path, executed, monkeypatch):
    study = Study(RUNS[:2], results=tmp_path)
    first = study.run(jobs=1)
    study.path(RUNS[1]).write_text('{"format": 1, "ke')
    with pytest.warns(match=f"{study.path(RUNS[1]).name} is damaged"):
        again = Study(RUNS, results=tmp_path).run(jobs=1)
    assert executed == [*RUNS[:2], *RUNS[1:]] and again[1]["test"] == first[1]["test"]
    monkeypatch.setattr(identity, "code_digest", lambda: "edited")
    Study([RUN], results=tmp_path).run(jobs=1)
    assert len(executed) == 5


def test_changed_images_never_get_an_old_result(tmp_path, picture, executed):
    for index in range(12):
        picture(tmp_path / "photos" / "ab"[index % 2] / f"{index}.png")
    run = replace(RUN, dataset=OWN, size=(8, 8), source=(("path", str(tmp_path / "photos")),))
    for expected in (1, 1, 2):
        if expected == 2:
            picture(tmp_path / "photos" / "a" / "0.png", 7)
        Study([run], results=tmp_path / "results").run(jobs=1)
        assert len(executed) == expected


def test_a_full_disk_loses_only_the_run_in_flight(tmp_path, executed, monkeypatch):
    def full_after_one(descriptor):
        if len(executed) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_after_one)
    with pytest.raises(OSError, match="No space"):
        Study(RUNS, results=tmp_path).run(jobs=1)
    assert len(list(tmp_path.iterdir())) == 1
    assert len(Study(RUNS, results=tmp_path).run(jobs=1)) == 3 and len(executed) == 4


def test_a_diverged_run_is_recorded_and_counted(tmp_path):
    found = Study(
        [RUN, replace(RUN, method="xavier", lr=1e30, optimizer="sgd")], results=tmp_path
    ).run(jobs=1)
    assert [record["status"] for record in found] == ["ok", "diverged"]
    assert summary.ranking(found).set_index("method").at["xavier", "failed"] == 1


def test_published_records_and_label_changing_flips_are_refused():
    with pytest.raises(InputError, match="published"):
        Study([RUN], results=PUBLISHED / "mnist")
    with pytest.raises(ValueError, match="flip"):
        Run("drivers", "he", flip=True)


def fake(run, val, test=0.0):
    scores = {"val": {"accuracy": val}, "test": {"accuracy": test}}
    return {
        "config": asdict(run),
        "status": "ok",
        "data": {"counts": [1] * 3, "classes": "abc"},
    } | scores


@pytest.mark.parametrize("peak", [-4, 0, 3])
def test_the_search_widens_until_validation_has_a_peak_inside(peak):
    def result(run):  # The test score favours the wrong rate.
        miss = abs(math.log2(run.lr / RUN.lr) - peak)
        return fake(run, 1 - miss / 10, miss)

    runs, more = Arm(RUN).plan(result)
    chosen = summary.runs_table([result(run) for run in runs])
    assert chosen["seed"].tolist() == [0, 1, 2] and set(chosen["lr"]) == {RUN.lr * 2**peak}
    assert min(r.lr for r in runs) < RUN.lr * 2**peak < max(r.lr for r in runs) and more == 0


@pytest.mark.parametrize("status, score", [("collapsed", 0.4), ("ok", 0.34)])
def test_a_search_that_starts_among_guessing_runs_goes_down(status, score):
    def result(run):
        if run.lr <= RUN.lr / 8:
            return fake(run, 100 * run.lr + 0.5)
        return fake(run, score + 0.001 * (run.lr == RUN.lr)) | {"status": status}

    runs, _ = Arm(RUN).plan(result)
    assert set(summary.runs_table([*map(result, runs)])["lr"]) == {RUN.lr / 8}


def test_intervals_are_paired_student_intervals():
    scores = {"he": [0.5, 0.7, 0.9], "eigen": [0.52, 0.73, 0.91]}
    found = [
        fake(replace(RUN, method=m, seed=s), 0, x) for m in scores for s, x in enumerate(scores[m])
    ]
    gap = summary.paired(summary.runs_table(found), "eigen", "he")
    assert gap[1:] == pytest.approx(
        tuple(stats.ttest_rel(scores["eigen"], scores["he"]).confidence_interval())
    )


@pytest.mark.parametrize(
    "target, ratio, bound", [(0.6, 800 / 200, ""), (0.3, 8, "≥ "), (0.8, 2, "< ")]
)
def test_the_step_ratio_is_interpolated_but_never_extrapolated(target, ratio, bound):
    found = [fake(replace(RUN, method="eigen", steps=n), 0, x) for n, x in [(100, 0.5), (400, 0.7)]]
    found += [
        fake(replace(RUN, steps=800), 0.9, target),
        fake(replace(RUN, method="lsuv", steps=800), 0.1, 1),
    ]
    row = summary.step_ratios(found).iloc[0]
    assert (row["baseline"], row["ratio"], row["bound"]) == ("he", pytest.approx(ratio), bound)


LONGER = [replace(RUN, steps=30, seed=seed) for seed in range(6)]
PROGRAM = """
import sys
from datainit.experiments.run import Run
from datainit.experiments.study import Study
runs = [Run("mnist-sample", "he", width=4, steps=30, evaluations=2, seed=s) for s in range(6)]
Study(runs, results=sys.argv[1]).run(int(sys.argv[2]), *sys.argv[3:])
"""


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        return curves(Study(LONGER, results=tmp_path_factory.mktemp("serial")).run(jobs=1))
    finally:
        torch.set_num_threads(threads)


def curves(found):
    return {record["key"]: (record["curves"], record["test"]) for record in found}


@pytest.fixture
def launch():
    started = []

    def start(*arguments):
        environment = os.environ | {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
        started.append(subprocess.Popen([sys.executable, *map(str, arguments)], env=environment))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def wait_for(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_killed_study_is_finished_by_two_processes_in_one_folder(tmp_path, launch, serial):
    doomed = launch("-c", PROGRAM, tmp_path, 1)
    wait_for(lambda: any(tmp_path.glob("*.json")))
    doomed.kill()
    doomed.wait()
    kept = {path: path.read_bytes() for path in tmp_path.glob("*.json")}
    sharing = [launch("-c", PROGRAM, tmp_path, jobs) for jobs in (1, 2)]
    assert [process.wait(240) for process in sharing] == [0, 0] and len(kept) < 6
    assert all(path.read_bytes() == content for path, content in kept.items())
    assert curves(records.in_folder(tmp_path)) == serial


def test_a_dask_cluster_that_loses_a_worker_gives_the_serial_scores(tmp_path, launch, serial):
    pytest.importorskip("distributed")
    contact, results = tmp_path / "scheduler.json", tmp_path / "results"
    local = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        contact,
    ]
    launch("-m", "dask", "scheduler", "--port", 0, *local)
    wait_for(lambda: contact.exists() and contact.read_text().endswith("}"))
    cluster = [
        launch("-m", "dask", "worker", "--nthreads", 1, "--no-nanny", *local) for _ in range(2)
    ]
    study = launch("-c", PROGRAM, results, 0, json.loads(contact.read_text())["address"])
    wait_for(lambda: any(results.glob("*.json")) or study.poll() is not None)
    cluster[0].kill()
    assert len(list(results.glob("*.json"))) < 6
    assert study.wait(240) == 0 and curves(records.in_folder(results)) == serial


CHILD = """
import joblib, multiprocessing
from datainit.pools import pool
def work():
    assert pool(2)(joblib.delayed(abs)(x) for x in (-1, -2)) == [1, 2]
if __name__ == "__main__":
    (child := multiprocessing.get_context("spawn").Process(target=work)).start()
    child.join()
    raise SystemExit(child.exitcode)
"""


def test_a_child_process_that_used_workers_can_end(tmp_path, launch):
    (tmp_path / "child.py").write_text(CHILD)
    assert launch(tmp_path / "child.py").wait(120) == 0
