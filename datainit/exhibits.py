"""Every chart and table that a study's records give, for notebooks and for `datainit figures`."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from datainit import tables, verdicts
from datainit.errors import InputError
from datainit.experiments import records
from datainit.experiments.designs import PATH_TO_EIGEN
from datainit.experiments.records import Record
from datainit.labels import PUBLISHED_SOURCE
from datainit.paths import PUBLISHED
from datainit.plots import charts, evidence, style

Exhibit = Callable[[Sequence[Record]], Figure | pd.DataFrame]
EXHIBITS: dict[str, dict[str, Exhibit]] = {
    "mnist": {
        "curves": charts.curves,
        "scores": charts.scores,
        "turning": charts.turning,
        "ranking": lambda found: tables.ranking(found, against="he"),
    },
    "step-ratio": {"race": charts.race, "ratios": tables.step_ratios},
    "ablation": {
        "path": charts.ablation,
        "gains": lambda found: tables.gains(found, PATH_TO_EIGEN),
    },
    "other-datasets": {"margins": charts.margins, "table": tables.margins},
    "heatmaps": {
        "similarity": evidence.similarity,
        "deletion": evidence.deletion,
        "attention": evidence.attention,
        "networks": tables.networks,
        "verdicts": lambda found: verdicts.table(
            verdicts.dependence(found) + verdicts.faithfulness(found) + verdicts.attention(found)
        ),
    },
}


def redraw(results: Path, out: Path, formats: Sequence[str]) -> Iterator[Path]:
    """Write the exhibits of each study that has a folder of records in `results`."""
    studies = [name for name in EXHIBITS if any((results / name).glob("*.json"))]
    if not studies:
        raise InputError(f"{results} has no study's folder of records: {', '.join(EXHIBITS)}.")
    source = PUBLISHED_SOURCE if results.resolve() == PUBLISHED else "Your own run"
    out.mkdir(parents=True, exist_ok=True)
    for study in studies:
        found = records.in_folder(results / study)
        for name, make in EXHIBITS[study].items():
            exhibit, stem = make(found), out / f"{study}-{name}"
            if isinstance(exhibit, Figure):
                style.credit(exhibit, source)
                for suffix in formats:
                    style.save(exhibit, path := stem.with_suffix(f".{suffix}"))
                    yield path
            else:
                yield from tables.save(exhibit, stem)
