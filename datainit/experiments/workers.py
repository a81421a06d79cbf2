"""Send runs to this process, to local workers through joblib, or to a Dask cluster."""

import math
import multiprocessing
from collections.abc import Generator, Iterable

import joblib
import torch
from joblib.externals.loky import process_executor

from datainit.errors import InputError
from datainit.experiments.execute import Task, execute
from datainit.experiments.records import Record
from datainit.experiments.run import Run
from datainit.pools import pool

Result = tuple[Run, Record, bytes | None]
CONNECT_SECONDS = 10


def completed(tasks: Iterable[Task], jobs: int, scheduler: str) -> Generator[Result, None, None]:
    """Each run with its record, as it finishes. `jobs=0` is one for each GPU, or else each core."""
    if scheduler:
        yield from _on_cluster(list(tasks), scheduler)
        return
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    jobs = jobs or gpus or (1 if torch.backends.mps.is_available() else joblib.cpu_count())
    parallel = pool(jobs, return_as="generator_unordered")
    yield from parallel(joblib.delayed(_work)(task, gpus if jobs > 1 else 0) for task in tasks)


def _work(task: Task, gpus: int = 0) -> Result:
    # joblib would take torch and a dataset for a leak, and restart the worker that loaded them.
    process_executor._MAX_MEMORY_LEAK_SIZE = math.inf
    device = None
    if gpus:  # joblib numbers its workers in order, as in "LokyProcess-3".
        device = f"cuda:{int(multiprocessing.current_process().name.split('-')[-1]) % gpus}"
    return task.run, *execute(task, device)


def _on_cluster(tasks: list[Task], address: str) -> Generator[Result, None, None]:
    try:
        from distributed import Client, as_completed
    except ImportError as error:
        raise InputError("A scheduler needs Dask: install datainit's `dask` extra.") from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        futures = (client.submit(_work, task, key=f"run-{task.key}-{task.study}") for task in tasks)
        for future, result in as_completed(futures, with_results=True, loop=client.loop):
            future.release()  # Or losing its worker would have it computed again.
            yield result
