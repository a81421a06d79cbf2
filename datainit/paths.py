"""Where the notebooks and published records lie, and how any file is written."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from datainit.errors import InputError

PACKAGE = Path(__file__).resolve().parent
_IN_WHEEL = (PACKAGE / "notebooks").is_dir()
NOTEBOOKS = PACKAGE / "notebooks" if _IN_WHEEL else PACKAGE.parent / "notebooks"
PUBLISHED = PACKAGE / "published" if _IN_WHEEL else PACKAGE.parent / "data" / "results"


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """Write a file that is whole or absent, whatever stops the process."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def require_outside(out: Path, images: str) -> None:
    """Results among the images would be read as a class the next time."""
    if images and out.is_relative_to(Path(images).expanduser().resolve()):
        raise InputError(f"The output folder {out} lies inside the image folder; choose another.")
