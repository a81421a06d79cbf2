"""The files of a folder or a zip, seen the same way. Nothing is unpacked or written."""

import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from datainit.errors import InputError

MOST_ZIP_BYTES = 32 * 2**30
MOST_FILE_BYTES = 2**29
CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "__pycache__"}
# Camera and medical formats are here so that they are reported as unreadable, not passed over.
IMAGE_SUFFIXES = {"jpg", "jpeg", "jpe", "jfif", "png", "bmp", "gif", "tif", "tiff", "webp", "avif"}
IMAGE_SUFFIXES |= {"ppm", "pgm", "pbm", "pnm", "jp2", "heic", "heif", "dcm", "dng", "cr2", "nef"}


class File(NamedTuple):
    name: str  # Relative, with forward slashes.
    size: int
    stamp: tuple[int, ...]  # Changes when the content does.
    fetch: Callable[[], bytes]

    def read(self) -> bytes:
        if self.size > MOST_FILE_BYTES:
            raise InputError(f"{self.name} is over the limit of 512 MiB for one file; shrink it.")
        return self.fetch()


def is_image(name: str) -> bool:
    _, dot, suffix = name.rpartition(".")
    return bool(dot) and suffix.lower() in IMAGE_SUFFIXES


def single(path: Path) -> File:
    return File(path.name, path.stat().st_size, (), path.read_bytes)


@contextmanager
def opened(path: Path) -> Iterator[list[File]]:
    """Every file under `path` in order of name, less what operating systems leave behind."""
    if path.is_dir():
        yield sorted(_in_folder(str(path), "", {os.path.realpath(path)}))
    elif not path.exists():
        raise InputError(f"{path} does not exist.")
    else:
        try:
            archive = zipfile.ZipFile(path)
        except (zipfile.BadZipFile, OSError) as error:
            raise InputError(f"{path} is not a folder or a whole zip file: {error}.") from error
        with archive:
            yield _in_zip(archive)


def _is_clutter(part: str) -> bool:
    return (part.startswith(".") and part != "..") or part.lower() in CLUTTER


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _in_folder(folder: str, prefix: str, above: set[str]) -> Iterator[File]:
    try:
        entries = [entry for entry in os.scandir(folder) if not _is_clutter(entry.name)]
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error.strerror}.") from error
    for entry in entries:
        name, fetch = prefix + entry.name, partial(_read, entry.path)
        if entry.is_file():
            stat = entry.stat()
            yield File(name, stat.st_size, (stat.st_mtime_ns, stat.st_ctime_ns), fetch)
        elif entry.is_dir():
            if (real := os.path.realpath(entry.path)) not in above:  # A link may lead back up.
                yield from _in_folder(entry.path, name + "/", above | {real})
        elif not os.path.exists(entry.path):
            yield File(name, 0, (), fetch)  # A broken link, which reading will report.


def _in_zip(archive: zipfile.ZipFile) -> list[File]:
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > MOST_ZIP_BYTES:
        raise InputError(
            f"{archive.filename} unpacks to {unpacked / 2**30:.0f} GiB, over the limit of "
            f"{MOST_ZIP_BYTES // 2**30} GiB for a zip. Unpack it and give the folder."
        )
    files = []
    for member in archive.infolist():
        name = member.filename.replace("\\", "/")
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if not name.endswith("/") and not any(map(_is_clutter, parts)):
            fetch = partial(archive.read, member)
            files.append(File("/".join(parts), member.file_size, (member.CRC,), fetch))
    return sorted(files, key=lambda file: file.name)
