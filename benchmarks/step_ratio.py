"""The step ratio of `eigen` on CIFAR-10, and its margin on the other datasets.

This trains for over an hour on two cores, and can be stopped and started again.
"""

from pathlib import Path

import click

from datainit import tables
from datainit.experiments import designs
from datainit.experiments.study import Study


@click.command(help=__doc__)
@click.option("--data", type=Path, default="data")
@click.option("--jobs", default=0)
def main(data: Path, jobs: int) -> None:
    for design, table in [
        (designs.step_ratio, tables.step_ratios),
        (designs.other_datasets, tables.margins),
    ]:
        records = Study(design("full", lambda _: True), data).run(jobs, download=True)
        print(tables.as_markdown(table(records)), end="\n\n")


if __name__ == "__main__":
    main()
