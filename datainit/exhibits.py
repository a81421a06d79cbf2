"""Every chart and table that a study's records give, for notebooks and for `datainit figures`."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import joblib
import pandas as pd
from matplotlib.figure import Figure

from datainit import claims, overview, tables, verdicts
from datainit.errors import InputError
from datainit.experiments import records
from datainit.experiments.designs import PATH_TO_EIGEN
from datainit.experiments.records import Record
from datainit.experiments.replication import PAPER_DATASETS, READINGS, RESCALED
from datainit.labels import PUBLISHED_SOURCE
from datainit.paths import PUBLISHED
from datainit.plots import causes, charts, evidence, style
from datainit.pools import pool

OVERVIEW = "overview"
STUDIES_PER_WORKER = 6  # With fewer, its imports take longer than its drawing.
Exhibit = Callable[[Sequence[Record]], Figure | pd.DataFrame]
_RANKING: dict[str, Exhibit] = {"ranking": partial(tables.ranking, against="he")}
_PAPER: dict[str, Exhibit] = {
    "curves": charts.curves,
    "confusion": partial(charts.confusion, method="statistics"),
    **_RANKING,
}


def _verdicts(study: str) -> dict[str, Exhibit]:
    return {"verdicts": lambda found: verdicts.table(claims.OF_STUDY[study](found))}


EXHIBITS: dict[str, dict[str, Exhibit]] = {
    "bees-paper": {
        "roc": charts.roc,
        "rates": partial(causes.rates, methods=["he", *READINGS]),
        **_PAPER,
        **_verdicts("bees-paper"),
    },
    "bees-gap": {"settings": causes.gap, **_verdicts("bees-gap")},
    "drivers-paper": {
        "fit": causes.fit,
        "rates": partial(causes.rates, methods=["he", "pca", *RESCALED]),
        **_PAPER,
        **_verdicts("drivers-paper"),
    },
    "drivers-balance": {"fit": causes.fit, **_verdicts("drivers-balance")},
    "drivers-cost": _verdicts("drivers-cost"),
    "cifar10-paper": _PAPER | _verdicts("cifar10-paper"),
    "mnist-paper": _PAPER | _verdicts("mnist-paper"),
    **{f"{name}-contest": {"scores": charts.scores, **_RANKING} for name in PAPER_DATASETS},
    **{f"{name}-recipe": {"table": tables.recipes} for name in PAPER_DATASETS},
    "mnist": {
        "curves": charts.curves,
        "scores": charts.scores,
        "turning": charts.turning,
        **_RANKING,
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


def source_of(results: Path) -> str:
    return PUBLISHED_SOURCE if results.resolve() == PUBLISHED else "Your own run"


def studies_in(results: Path) -> list[str]:
    if studies := [name for name in EXHIBITS if any((results / name).glob("*.json"))]:
        return studies
    raise InputError(f"{results} has no study's folder of records: {', '.join(EXHIBITS)}.")


def made(results: Path, study: str) -> dict[str, Figure | pd.DataFrame]:
    if study == OVERVIEW:
        return overview.exhibits(results)
    found = records.in_folder(results / study)
    return {name: make(found) for name, make in EXHIBITS[study].items()}


def redraw(results: Path, out: Path, formats: Sequence[str], width: str = "page") -> list[Path]:
    """Write the exhibits of each study that has a folder of records in `results`."""
    studies = [OVERVIEW, *studies_in(results)]
    out.mkdir(parents=True, exist_ok=True)
    jobs = min(joblib.cpu_count(), 1 + len(studies) // STUDIES_PER_WORKER)
    tasks = (joblib.delayed(_write)(results, study, out, formats, width) for study in studies)
    return [path for paths in pool(jobs)(tasks) for path in paths]


def _write(results: Path, study: str, out: Path, formats: Sequence[str], width: str) -> list[Path]:
    paths = []
    with style.laid_out_for(width):
        for name, exhibit in made(results, study).items():
            stem = out / f"{study}-{name}"
            if isinstance(exhibit, Figure):
                style.credit(exhibit, source_of(results))
                for suffix in formats:
                    paths.append(stem.with_suffix(f".{suffix}"))
                    style.save(exhibit, paths[-1])
            else:
                paths += tables.save(exhibit, stem)
    return paths
