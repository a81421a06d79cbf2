"""Execute one notebook through Papermill, in this environment, and say how it ended."""

import logging
import multiprocessing
import os
import time
from pathlib import Path
from typing import Any, NamedTuple

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError

from datainit.errors import InputError
from datainit.paths import NOTEBOOKS
from datainit.progress import BATCH, SILENT

ADDED_CELLS = {"injected-parameters", "papermill-error-cell-tag"}


class Outcome(NamedTuple):
    notebook: str
    status: str  # "ran", "failed", or "skipped" if some training was left out.
    seconds: float = 0.0
    notes: tuple[str, ...] = ()
    cell: int | None = None  # Counted from 1, without the cells that Papermill adds.
    error: str = ""
    message: str = ""


class _OwnKernel(AsyncKernelManager):
    """This interpreter, whatever an installed kernel called "python3" points to."""

    def __init__(self, **options: Any) -> None:
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        # Uncaptured, the kernel's own stderr is the terminal, where the progress bar belongs.
        arguments = [*options.get("extra_arguments", []), "--IPKernelApp.capture_fd_output=False"]
        arguments.append("--IPKernelApp.log_level=CRITICAL")
        # While it shuts down, its event loop would complain of pending tasks.
        silence = "__import__('logging').getLogger('asyncio').setLevel('CRITICAL')"
        arguments.append(f"--IPKernelApp.exec_lines={silence}")
        # A kernel ends its idle workers when it stops, and joblib would call that a leak.
        filters = filter(None, [os.environ.get("PYTHONWARNINGS"), "ignore:resource_tracker"])
        # A worker's kernel runs beside others, and their bars would overwrite one another.
        batch = SILENT if multiprocessing.parent_process() else "1"
        environment = os.environ | {BATCH: batch, "PYTHONWARNINGS": ",".join(filters)}
        options |= {"extra_arguments": arguments, "env": environment}
        await super().start_kernel(**options)


def series() -> list[Path]:
    return sorted(NOTEBOOKS.glob("[0-9][0-9]_*.ipynb"))


def find(name: str) -> Path:
    """A notebook by its path, its name, or the number or words of its name."""
    if name.endswith(".ipynb") and Path(name).is_file():
        return Path(name).resolve()
    wanted = name.removesuffix(".ipynb")
    for path in series():
        if wanted in (path.stem, *path.stem.split("_", 1)) or wanted.zfill(2) == path.stem[:2]:
            return path
    raise InputError(f"No notebook {name!r}; there are {', '.join(p.stem for p in series())}.")


def parameter_names(notebook: Path) -> list[str]:
    return list(papermill.inspect_notebook(_literal(notebook)))


def studies_of(notebook: Path) -> list[str]:
    metadata = nbformat.read(notebook, as_version=4).metadata
    return list(metadata.get("datainit", {}).get("studies", []))


def execute(notebook: Path, copy: Path, parameters: dict[str, Any]) -> Outcome:
    """Run `notebook` with those of `parameters` that it has, and save the result as `copy`."""
    if copy.resolve() == notebook.resolve():
        raise InputError(f"The executed copy would overwrite {notebook}; choose another --out.")
    known = parameter_names(notebook)
    copy.parent.mkdir(parents=True, exist_ok=True)
    for name in ("papermill", "asyncio"):  # After Ctrl-C, the latter logs the cell's traceback.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    started, died = time.perf_counter(), False
    try:
        papermill.execute_notebook(
            _literal(notebook), _literal(copy),
            {name: value for name, value in parameters.items() if name in known},
            kernel_name="python3", kernel_manager_class=_OwnKernel, progress_bar=False,
            store_widget_state=False,
        )  # fmt: skip
    except papermill.PapermillExecutionError:
        pass  # The saved copy has the error, as it has a `sys.exit(0)`, which raises nothing here.
    except DeadKernelError:
        died = True
    return _outcome(notebook.stem, copy, time.perf_counter() - started, died)


def _literal(path: Path) -> str:
    return str(path).replace("{", "{{").replace("}", "}}")  # Papermill formats its paths.


def _outcome(name: str, copy: Path, seconds: float, died: bool) -> Outcome:
    notes: tuple[str, ...] = ()
    status = "ran"
    cells = nbformat.read(copy, as_version=4).cells
    own = [cell for cell in cells if ADDED_CELLS.isdisjoint(cell.metadata.get("tags", []))]
    for number, cell in enumerate(own, 1):
        for output in cell.get("outputs", []):
            if remark := output.get("metadata", {}).get("datainit"):
                notes = tuple(dict.fromkeys([*notes, remark["text"]]))
                status = "skipped" if remark["skipped"] else status
            if output.output_type == "error":
                return Outcome(name, "failed", seconds, notes, number, output.ename, output.evalue)
        if died and cell.cell_type == "code":
            following = cell.metadata.get("execution", {})
            if "shell.execute_reply" not in following:
                message = "the kernel died, perhaps for lack of memory"
                return Outcome(name, "failed", seconds, notes, number, "DeadKernel", message)
    return Outcome(name, "failed" if died else status, seconds, notes)
