"""What a run's result depends on: its configuration, its data and the code."""

import ast
import hashlib
import json
import re
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from datainit.experiments.run import Run
from datainit.paths import PACKAGE

# The readers and splits are left out, since the data's fingerprint covers what they produce.
RESULT_CODE = ["initializers/*.py", "training/*.py", "experiments/execute.py", "diagnostics.py"]
RESULT_CODE += ["models.py", "modules.py", "seeding.py", "heatmaps.py", "controls.py"]
RESULT_LIBRARIES = ["torch", "torchvision", "lsuv"]


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@cache
def code_digest() -> str:
    """Changes with the code, but not with its comments or layout."""
    paths = [path for pattern in RESULT_CODE for path in sorted(PACKAGE.glob(pattern))]
    return digest([ast.unparse(ast.parse(path.read_bytes())) for path in paths])


@cache
def _libraries() -> list[str]:
    return [version(name).partition("+")[0] for name in RESULT_LIBRARIES]


def key_of(run: Run, data_fingerprint: str) -> str:
    code = [code_digest(), _libraries(), _network_code(run.network)]
    return digest([asdict(run), data_fingerprint, code])


def _network_code(network: str) -> list[str]:
    """For "package.module:function", the source of that package, or of that lone module."""
    spec = find_spec(re.split("[.:]", network)[0]) if ":" in network else None
    if spec is None:
        return []
    folders = map(Path, spec.submodule_search_locations or [])
    paths = sorted(path for folder in folders for path in folder.rglob("*.py"))
    if not paths and spec.has_location:
        paths = [Path(str(spec.origin))]
    return [hashlib.sha256(path.read_bytes()).hexdigest() for path in paths]
