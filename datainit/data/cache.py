"""Decoded pixels, kept in the user's cache folder. Labels are always read afresh."""

import hashlib
import os
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import PIL

from datainit.data import decode
from datainit.data.decode import Size, decode_all
from datainit.data.files import File
from datainit.paths import atomic


def decoded(source: Path, files: list[File], size: Size | None) -> np.ndarray:
    """The pixels of `files`, decoded again if any was added, removed, renamed or changed."""
    from platformdirs import user_cache_dir  # Here, so that `make gpu-check` runs without it.

    folder = Path(os.environ.get("DATAINIT_CACHE") or user_cache_dir("datainit")).resolve()
    slot = _digest(source.resolve(), size)
    state = _digest(
        [file[:3] for file in files], PIL.__version__, Path(decode.__file__).read_bytes()
    )
    path = folder / f"{slot}-{state}.npz"
    with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        with path.open("rb") as stored:
            return np.load(stored)["pixels"]  # An npz has a checksum, which an npy lacks.
    result = decode_all(files, size)
    if not folder.is_relative_to(source.resolve()):
        with suppress(OSError):  # A full or read-only cache costs only time.
            for outdated in folder.glob(f"{slot}-*.npz"):
                outdated.unlink()
            with atomic(path) as file:
                np.savez(file, pixels=result)
    return result


def _digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:20]
