"""Run the series of notebooks, or list the runs that doing so would take."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import joblib
from tabulate import tabulate

from datainit import notebook_runner
from datainit.data.catalogue import DATASETS, is_available, is_present
from datainit.errors import InputError, require_one_of
from datainit.experiments import designs
from datainit.notebook_runner import Outcome
from datainit.parameters import count, flag
from datainit.pools import pool
from datainit.progress import progress_bar
lazy from datainit.experiments.study import Study

MOST_KERNELS = 4  # By default. Each holds torch and a dataset.


def select(names: Sequence[str], parameters: dict[str, Any]) -> list[Path]:
    """The notebooks to run. A parameter that none of them has is refused: Papermill only warns."""
    notebooks = [*dict.fromkeys(map(notebook_runner.find, names))] or notebook_runner.series()
    valid = {name for path in notebooks for name in notebook_runner.parameter_names(path)}
    for name in parameters:
        require_one_of("parameter", name, sorted(valid))
    return notebooks


def run(notebooks: Sequence[Path], parameters: dict[str, Any]) -> list[Outcome]:
    """The quick series gives each worker a whole notebook; otherwise they share a study's runs."""
    kernels = kernels_for(notebooks, parameters)
    if kernels > 1:
        return _side_by_side(notebooks, parameters | {"jobs": 1}, kernels)
    outcomes = []
    for notebook in notebooks:
        print(f"Running {notebook.stem}", file=sys.stderr)
        outcomes.append(_run_one(notebook, parameters))
    return outcomes


def _side_by_side(
    notebooks: Sequence[Path], parameters: dict[str, Any], kernels: int
) -> list[Outcome]:
    # Backwards, since the later notebooks take longest.
    tasks = (joblib.delayed(_run_one)(notebook, parameters) for notebook in notebooks[::-1])
    outcomes = {}
    with progress_bar(total=len(notebooks), desc="Notebooks", unit="notebook") as bar:
        for outcome in pool(kernels, return_as="generator_unordered")(tasks):
            outcomes[outcome.notebook] = outcome
            bar.write(f"Finished {outcome.notebook}", file=sys.stderr)
            bar.update()
    return [outcomes[notebook.stem] for notebook in notebooks]


def kernels_for(notebooks: Sequence[Path], parameters: dict[str, Any]) -> int:
    """One, unless the notebooks are known to be short and to need nothing from each other."""
    independent = (
        set(notebooks) <= set(notebook_runner.series())
        and not flag("download", parameters["download"])  # Two would fetch into one folder.
        and "results" not in parameters  # The report would read what the others are writing.
    )
    if not independent or parameters["profile"] != "quick" or parameters["scheduler"]:
        return 1
    workers = count("jobs", parameters["jobs"]) or min(joblib.cpu_count(), MOST_KERNELS)
    return min(workers, len(notebooks))


def _run_one(notebook: Path, parameters: dict[str, Any]) -> Outcome:
    copy = Path(parameters["out"], "notebooks", notebook.name)
    return notebook_runner.execute(notebook, copy, parameters)


def closing_table(outcomes: Sequence[Outcome]) -> str:
    rows = []
    for outcome in outcomes:
        remarks = list(outcome.notes)
        if outcome.status == "failed":
            remarks.insert(0, f"cell {outcome.cell}: {outcome.error}: {outcome.message}")
        rows.append(
            [outcome.notebook, outcome.status, f"{outcome.seconds:.0f}", "\n".join(remarks)]
        )
    return tabulate(rows, ["Notebook", "Status", "Seconds", "Notes"], disable_numparse=True)


def dry_run(notebooks: Sequence[Path], parameters: dict[str, Any]) -> Iterator[str]:
    """Lines that list each study's runs, which are done, and the datasets that are missing."""
    profile, data = parameters["profile"], Path(parameters["data"])
    require_one_of("profile", profile, designs.PROFILES)
    download = flag("download", parameters["download"]) or profile == "full"
    missing: set[str] = set()
    for path in notebooks:
        for name in notebook_runner.studies_of(path):
            if name not in designs.STUDIES:
                raise InputError(f"{path.name} names an unknown study, {name!r}.")
            arms = designs.STUDIES[name](profile, lambda d: is_available(d, data, download))
            if not arms:
                continue
            here = [arm for arm in arms if is_present(arm.run.dataset, data)]
            study = Study(here, data, Path(parameters["out"], "results"))
            runs, more = study.plan()
            states = {run: "done" if study.record(run) else "to run" for run in runs}
            for arm in arms:
                if arm not in here:
                    runs, later = arm.plan(lambda run: None)
                    states |= dict.fromkeys(runs, "no data")
                    missing.add(arm.run.dataset)
                    more += later
            done = list(states.values()).count("done")
            rest = f", then {more} or more once their learning rates are chosen" if more else ""
            yield f"{path.stem}, {name}: {done} of {len(states)} runs done{rest}"
            yield from (f"  {state:8}{run}" for run, state in states.items())
    for name, listing in DATASETS.items():
        if not is_present(name, data):
            needed = "Missing" if name in missing else "Missing, but not needed"
            yield f"{needed}: {listing.title}, in {data / name}. {listing.how_to_get}"
