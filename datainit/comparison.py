"""The study behind `datainit compare`: its design, its checks and its conclusion."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import torch
from torch import Tensor

from datainit import models, summary, tables
from datainit.data.images import ImageSet
from datainit.data.splits import FOLDS, split
from datainit.errors import InputError
from datainit.experiments.arms import Arm
from datainit.experiments.designs import ALL_METHODS
from datainit.experiments.records import Record
from datainit.experiments.run import OWN, Run
from datainit.initializers.methods import method_named
from datainit.labels import METRIC_NAMES, method_name
from datainit.seeding import generator, seeded_globals
from datainit.training.loop import train

DEFAULTS = {
    "quick": {"size": 32, "seeds": 3, "epochs": 6, "width": 16, "most_steps": 200},
    "full": {"size": 64, "seeds": FOLDS, "epochs": 20, "width": 32, "most_steps": 10_000},
}
DEFAULT_METHODS = {"quick": ["eigen", "statistics", "he", "torch"], "full": ALL_METHODS}
FEWEST_STEPS = 30
QUICK_STEPS_ON_THE_SAMPLE = 40  # A demonstration, in a series that must end within minutes.


def design(
    data: ImageSet, base: Run, profile: str, methods: Sequence[str], seeds: int, epochs: int
) -> list[Arm]:
    """One tuned arm for each method. Whatever would stop a run is raised here, before any."""
    defaults = DEFAULTS[profile]
    seeds, methods = seeds or defaults["seeds"], methods or DEFAULT_METHODS[profile]
    for method in methods:
        method_named(method)
    # Every fold is made, since any may be too small.
    rows, *_ = (split(data, fold) for fold in range(min(seeds, FOLDS)))
    steps = (epochs or defaults["epochs"]) * math.ceil(len(rows.train) / base.batch_size)
    demonstration = profile == "quick" and base.dataset != OWN
    most = QUICK_STEPS_ON_THE_SAMPLE if demonstration else defaults["most_steps"]
    steps = steps if epochs else min(max(steps, FEWEST_STEPS), most)
    with seeded_globals(0, "model"):
        images, labels = data.pair(rows.train[:2])
        model = models.build(base.network, images, len(data.classes), defaults["width"])
        train(
            model, (images, torch.full_like(labels, len(data.classes) - 1)), steps=1, progress=False
        )
    run = replace(base, steps=steps, width=defaults["width"])
    return [Arm(replace(run, method=method), seeds) for method in methods]


def conclusion(records: Sequence[Record]) -> str:
    """Which method leads, and which others the runs cannot tell from it."""
    ranking = summary.ranking(records)
    leader, others = ranking.iloc[0], ranking.iloc[1:]
    metric = METRIC_NAMES[summary.metric_of(records[0])]
    text = f"{method_name(leader['method'])} has the highest test {metric}, {leader['score']}."
    if (ranking["failed"] == ranking["seeds"]).all():
        return "Every run diverged or collapsed to one class, so there is nothing to rank."
    if leader["seeds"] < 2 and len(others):
        return f"{text} With one seed, the methods cannot be told apart."
    behind = [row.method for row in others.itertuples() if row.difference.high < 0]
    tied = [method for method in others["method"] if method not in behind]
    if tied:
        text += f" It cannot be told apart from {_joined(tied)} with {leader['seeds']} seeds."
    if behind:
        text += f" It is ahead of {_joined(behind)} by more than the paired 95% interval."
    return text


def best_run(records: Sequence[Record]) -> Record:
    """The first seed of the method with the best mean validation score."""
    runs = summary.runs_table(records)
    usable = runs[(runs["seed"] == 0) & (runs["status"] != "diverged")]["method"]
    if usable.empty:
        raise InputError("Every method diverged at every learning rate; try another model.")
    method = runs.groupby("method")["val"].mean()[usable].idxmax()
    return next(r for r in summary.at_chosen_rates(records) if r["config"]["method"] == method)


def save_ranking(records: Sequence[Record], folder: Path) -> None:
    table = tables.ranking(records)
    tables.save(table, folder / "ranking")
    text = f"{table.to_string(index=False)}\n\n{conclusion(records)}"
    (folder / "ranking.txt").write_text(text, "utf-8")


def examples(labels: Tensor, logits: Tensor, count: int = 8, mistakes: int = 3) -> Tensor:
    """Rows to show, in a seeded order: right answers spread over the classes, then mistakes."""
    order = torch.randperm(len(labels), generator=generator(0, "examples"))
    predicted = logits.argmax(1)
    wrong = order[labels[order] != predicted[order]][:mistakes]
    right = order[labels[order] == predicted[order]]
    by_class = [right[labels[right] == label][:count].tolist() for label in labels.unique()]
    in_turn = [row for rows in zip_longest(*by_class) for row in rows if row is not None]
    return torch.tensor([*in_turn[: count - len(wrong)], *wrong.tolist()])


def source(path: str, **options: str) -> tuple[tuple[str, str], ...]:
    """`load_images`' arguments, in a form that a worker in another folder can follow."""
    given = {name: str(value) for name, value in options.items() if value != ""}
    if not path:
        if given:
            raise InputError(f"{', '.join(given)} was given, but no path to the images.")
        return ()
    if "labels" in given and Path(given["labels"]).expanduser().is_file():
        given["labels"] = str(Path(given["labels"]).expanduser().resolve())
    return (("path", str(Path(path).expanduser().resolve())), *sorted(given.items()))


def _joined(methods: Sequence[str]) -> str:
    names = [*map(method_name, methods)]
    separator = "; " if any("," in name for name in names) else ", "
    return " and ".join(filter(None, [separator.join(names[:-1]), names[-1]]))
