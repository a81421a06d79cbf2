"""One small JSON file for each run. Reading them needs no torch."""

import json
import math
import warnings
from pathlib import Path
from typing import Any

from datainit.errors import InputError
from datainit.paths import PUBLISHED, atomic

FORMAT = 1
FIELDS = ["key", "config", "status", "data", "versions", "hardware", "curves", "val", "test"]
FIELDS += ["seconds", "confusion", "layers"]
DIGITS = 5
Record = dict[str, Any]


class DamagedRecord(InputError):
    pass


def write(path: Path, record: Record) -> None:
    text = json.dumps(_rounded({"format": FORMAT} | record), separators=(",", ":"))
    with atomic(path) as file:
        file.write(f"{text}\n".encode())


def read(path: Path) -> Record:
    try:
        record = json.loads(path.read_bytes())
    except ValueError as error:
        raise DamagedRecord(f"The record {path} is damaged: {error}.") from error
    version = record.get("format") if isinstance(record, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise InputError(f"The record {path} has format {version}; upgrade datainit to read it.")
    if version != FORMAT or not all(field in record for field in FIELDS):
        raise DamagedRecord(f"The record {path} is damaged: fields are missing.")
    return record


def finished(path: Path) -> Record | None:
    """The record at `path`, or None if it has to be computed."""
    try:
        return read(path)
    except FileNotFoundError:
        return None
    except DamagedRecord as error:
        warnings.warn(f"{error} It will be computed again.", stacklevel=2)
        return None


def in_folder(folder: Path) -> list[Record]:
    return [read(path) for path in sorted(folder.glob("[!.]*.json"))]


def published(study: str) -> list[Record]:
    """The records of a study as we ran it."""
    if not (found := in_folder(PUBLISHED / study)):
        raise InputError(f"There is no published study called {study!r}.")
    return found


def export(found: list[Record], folder: Path) -> None:
    """Make `folder` hold exactly these records, as a published study's folder does."""
    paths = {folder / file_name(r["config"], r["key"]): r for r in found}
    for path, record in paths.items():
        write(path, record)
    for outdated in set(folder.glob("*.json")) - set(paths):
        outdated.unlink(missing_ok=True)


def file_name(config: dict[str, Any], key: str) -> str:
    return f"{config['dataset']}-{config['method']}-{key}.json"


def checkpoint_of(record: Path) -> Path:
    return record.with_suffix(".pt")


def _rounded(value: Any) -> Any:
    """Short numbers, and null for those that JSON cannot hold. The configuration stays exact."""
    if isinstance(value, dict):
        return {key: item if key == "config" else _rounded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_rounded(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.{DIGITS}g}") if math.isfinite(value) else None
    return value
