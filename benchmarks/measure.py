"""Timing and memory, the same way in every benchmark."""

import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import psutil
from tabulate import tabulate


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    started = time.perf_counter()
    result = work(*arguments, **options)
    return time.perf_counter() - started, result


def in_turns(contenders: Mapping[str, Callable[[], Any]], rounds: int = 3) -> dict[str, float]:
    """Median seconds. Taking turns spreads a machine's slow spells over all contenders."""
    seconds = [{name: timed(work)[0] for name, work in contenders.items()} for _ in range(rounds)]
    return {name: statistics.median(each[name] for each in seconds) for name in contenders}


def in_new_process(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """The result, and that process's peak memory in GB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, work, *arguments).result()


def _with_peak(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    result = work(*arguments)
    if sys.platform == "win32":
        return result, psutil.Process().memory_info().peak_wset / 1e9
    if sys.platform == "linux":  # getrusage would count the parent's peak too.
        with open("/proc/self/status") as status:
            line = next(line for line in status if line.startswith("VmHWM"))
        return result, int(line.split()[1]) * 1024 / 1e9
    import resource

    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9


def show(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(tabulate(rows, heads, "github", disable_numparse=True), end="\n\n", flush=True)
