"""One live progress bar, which leaves nothing behind in a log or a saved notebook."""

import os
import sys
from typing import Any

BATCH = "DATAINIT_BATCH"  # Set in the kernels that the command line starts.
SILENT = "silent"


def progress_bar(show: bool = True, **options: Any) -> Any:
    show = show and os.environ.get(BATCH) != SILENT
    options |= {"leave": False, "disable": None if show else True}
    if os.environ.get(BATCH):  # Nobody watches this notebook, so draw on the terminal.
        from tqdm import tqdm as terminal_bar

        return terminal_bar(file=sys.__stderr__, **options)
    from tqdm.auto import tqdm

    return tqdm(**options)
