"""Run what a study still lacks, and reuse the rest."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from datainit.data.catalogue import DATASETS, is_present
from datainit.data.datasets import load_dataset
from datainit.errors import InputError, require_one_of
from datainit.experiments import records
from datainit.experiments.arms import Arm
from datainit.experiments.execute import Task, prepared
from datainit.experiments.identity import key_of
from datainit.experiments.records import Record
from datainit.experiments.run import OWN, Run
from datainit.experiments.workers import completed
from datainit.initializers.methods import method_named
from datainit.paths import PUBLISHED, atomic
from datainit.progress import progress_bar


class Study:
    """Independent runs whose records lie in `results`, which other processes may share.

    With `keep_weights`, each run of seed 0 also leaves a checkpoint.
    """

    def __init__(
        self,
        arms: Sequence[Arm | Run],
        data: str | Path = "data",
        results: str | Path = "out/results",
        keep_weights: bool = False,
    ) -> None:
        self.arms = [arm if isinstance(arm, Arm) else Arm(arm, 1, tuned=False) for arm in arms]
        self.data, self.results = (Path(path).expanduser().resolve() for path in (data, results))
        if self.results.is_relative_to(PUBLISHED):
            raise InputError(f"{PUBLISHED} holds the published records; choose another folder.")
        for arm in self.arms:
            method_named(arm.run.method)
            require_one_of("dataset", arm.run.dataset, [*DATASETS, OWN])
        self.keep_weights = keep_weights
        self._id = uuid.uuid4().hex
        self._keys: dict[Run, str] = {}
        self._done: dict[Run, Record] = {}

    def path(self, run: Run) -> Path:
        if run not in self._keys:
            _, fingerprint = prepared(run, self.data, self._id).fold(run.seed)
            self._keys[run] = key_of(run, fingerprint)
        return self.results / records.file_name(vars(run), self._keys[run])

    def checkpoint(self, run: Run) -> Path | None:
        kept = self.keep_weights and run.seed == 0
        return records.checkpoint_of(self.path(run)) if kept else None

    def record(self, run: Run) -> Record | None:
        if run not in self._done and (found := records.finished(self.path(run))):
            if (checkpoint := self.checkpoint(run)) is None or checkpoint.exists():
                self._done[run] = found
        return self._done.get(run)

    def plan(self) -> tuple[list[Run], int]:
        """The runs known so far, and how many more the searches will at least add."""
        plans = [arm.plan(self.record) for arm in self.arms]
        runs = dict.fromkeys(run for planned, _ in plans for run in planned)
        return list(runs), sum(more for _, more in plans)

    def run(self, jobs: int = 0, scheduler: str = "", download: bool = False) -> list[Record]:
        """The records of all its runs, computing those that are missing."""
        if not isinstance(jobs, int) or jobs < 0:
            raise InputError(f"jobs must be a whole number, 0 or more, not {jobs!r}.")
        for name in {arm.run.dataset for arm in self.arms} - {OWN}:
            if not is_present(name, self.data):
                load_dataset(name, self.data, download=download)
        with progress_bar(desc="Runs", unit="run", smoothing=0) as bar:
            while True:
                runs, more = self.plan()
                missing = [run for run in runs if not self.record(run)]
                if not missing:
                    return [self._done[run] for run in runs]
                bar.total = bar.n + len(missing) + more
                self.results.mkdir(parents=True, exist_ok=True)
                with closing(completed(self._tasks(missing), jobs, scheduler)) as finished:
                    for run, record, weights in finished:
                        if weights and (checkpoint := self.checkpoint(run)):
                            with atomic(checkpoint) as file:
                                file.write(weights)
                        records.write(self.path(run), record)
                        bar.update()

    def _tasks(self, runs: list[Run]) -> Iterator[Task]:
        for run in runs:
            if not self.record(run):  # Another process may have finished it by now.
                yield Task(run, self._keys[run], self.data, self._id, bool(self.checkpoint(run)))
