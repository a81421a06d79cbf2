"""What a notebook needs around its experiment: its settings, its studies, its figures."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from IPython.display import Image, Markdown, display
from matplotlib.figure import Figure

from datainit import exhibits, html_report, parameters, tables
from datainit.data.catalogue import DATASETS, is_available
from datainit.errors import DataWarning, require_one_of
from datainit.experiments import designs, records
from datainit.experiments.records import Record
from datainit.labels import PUBLISHED_SOURCE
from datainit.plots import charts, style
lazy from datainit.experiments.study import Study  # Showing published records needs no torch.


class Workspace:
    """An empty `data` or `out` means the folder of that name in the project."""

    def __init__(
        self,
        notebook: str,
        profile: str = "quick",
        data: str = "",
        out: str = "",
        jobs: int | str = 0,
        scheduler: str = "",
        download: bool | str = False,
    ) -> None:
        require_one_of("profile", profile, designs.PROFILES)
        # JupyterLab starts a kernel in the notebook's own folder; Papermill does not.
        self.project = Path.cwd().parent if Path.cwd().name == "notebooks" else Path.cwd()
        self.data = Path(str(data) or self.project / "data").expanduser().resolve()
        self.out = Path(str(out) or self.project / "out").expanduser().resolve()
        self.results = self.out / "results"
        self.figures = self.out / "figures" / notebook
        self.studies = self.out / "studies" / profile
        self.profile, self.scheduler = profile, scheduler
        self.jobs = parameters.count("jobs", jobs)
        self.download = parameters.flag("download", download) or profile == "full"
        self.source = f"Your own run, {profile} profile"
        self.shown: list[html_report.Part] = []
        self._finished: dict[str, list[Record]] = {}

    def has(self, dataset: str) -> bool:
        return is_available(dataset, self.data, self.download)

    def present(self, datasets: list[str]) -> list[str]:
        """Those that can be had, with a note on the others. The bundled digits replace MNIST."""
        if missing := [name for name in datasets if not self.has(name)]:
            names = ", ".join(DATASETS[name].title for name in missing)
            instead = "; the bundled digits stand in for MNIST" if "mnist" in missing else ""
            self.note(f"No pictures of {names}, for lack of the data{instead}")
        kept = [name for name in datasets if name not in missing]
        return kept + ["mnist-sample"] * ("mnist" in missing)

    def run(self, study: str, keep_weights: bool = False) -> list[Record]:
        """The records of a study, reusing finished runs. Missing datasets are left out."""
        arms = designs.STUDIES[study](self.profile, self.has)
        missing = sorted({arm.run.dataset for arm in arms if not self.has(arm.run.dataset)})
        if missing:
            names = ", ".join(DATASETS[name].title for name in missing)
            self.note(f"Nothing was trained on {names}, for lack of the data", skipped=True)
        arms = [arm for arm in arms if arm.run.dataset not in missing]
        if not arms:
            return []
        work = Study(arms, self.data, self.results, keep_weights)
        found = work.run(self.jobs, self.scheduler, self.download)
        records.export(found, self.studies / study)
        self._finished[study] = found
        return found

    def rehearse(self, study: str) -> None:
        """In the quick profile, run the study in miniature and show its curves."""
        if self.profile == "quick" and (own := self.run(study)):
            self.say(
                "First in miniature, on this machine. One short seed supports no verdict: so "
                "early, a network may still predict one class, which counts as a collapse."
            )
            self.show(charts.curves(own), f"{study}-quick")

    def findings(self, study: str) -> tuple[list[Record], bool]:
        """The reader's records if the full profile can run the study; else ours, and True."""
        own = (self._finished.get(study) or self.run(study)) if self.profile == "full" else []
        return own or records.published(study), not own

    def exhibit(self, study: str, *names: str) -> None:
        """Show some of the charts and tables of a study's `findings`."""
        found, published = self.findings(study)
        for name in names:
            made = exhibits.EXHIBITS[study][name](found)
            self.show(made, f"{study}-{name}", published=published)

    def checkpoint(self, record: Record) -> Path:
        """The weights that a first seed left, in a study that keeps them."""
        name = records.file_name(record["config"], record["key"])
        return records.checkpoint_of(self.results / name)

    def show(self, exhibit: Figure | pd.DataFrame, name: str, *, published: bool = False) -> None:
        """Display a figure or a table with its source. A figure is saved as PNG and PDF."""
        source = PUBLISHED_SOURCE if published else self.source
        if isinstance(exhibit, pd.DataFrame):
            self.say(f"{tables.as_markdown(exhibit)}\n\n*{source}*")
            return
        style.credit(exhibit, source)
        for suffix in (".png", ".pdf"):
            style.save(exhibit, self.figures / f"{name}{suffix}")
        png, alt = (self.figures / f"{name}.png").read_bytes(), name.replace("_", " ")
        self.shown.append(html_report.Picture(png, alt))
        display(Image(png, alt=alt))

    @contextmanager
    def noting_warnings(self) -> Iterator[None]:
        """Show what the reader says about the data as notes, which reports keep."""
        with warnings.catch_warnings(record=True, action="always", category=DataWarning) as caught:
            yield
        for text in dict.fromkeys(str(warning.message) for warning in caught):
            self.note(text)

    def table(self, table: pd.DataFrame) -> None:
        self.say(tables.as_markdown(table))

    def say(self, markdown: str) -> None:
        self.shown.append(markdown)
        display(Markdown(markdown))

    def note(self, text: str, *, skipped: bool = False) -> None:
        """A remark that `datainit reproduce` repeats in its closing table."""
        remark = {"text": text, "skipped": skipped}
        display(Markdown(f"> {tables.escaped(text)}"), metadata={"datainit": remark})
