"""Local workers, through joblib."""

import multiprocessing
from typing import Any

import joblib


def pool(jobs: int, **options: Any) -> joblib.Parallel:
    """Workers that take one task at a time.

    A `multiprocessing` child cannot end before its idle workers do, so there they leave soon.
    """
    idle_seconds = 3 if multiprocessing.parent_process() else 300
    return joblib.Parallel(jobs, batch_size=1, idle_worker_timeout=idle_seconds, **options)
