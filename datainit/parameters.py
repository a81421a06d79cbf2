"""Notebook parameters as they were meant: Papermill hands most of them over as strings."""

import re
from collections.abc import Sequence

from datainit.errors import InputError

FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def flag(name: str, value: object) -> bool:
    if str(value).strip().lower() not in FLAGS:
        raise InputError(f"{name} must be true or false, not {value!r}.")
    return FLAGS[str(value).strip().lower()]


def count(name: str, value: object, least: int = 0) -> int:
    if not str(value).strip().isdecimal() or int(str(value)) < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(str(value))


def words(value: str | Sequence[str]) -> list[str]:
    """A list of names, from a list or from text such as "he,eigen" or "['he', 'eigen']"."""
    text = value if isinstance(value, str) else " ".join(map(str, value))
    return list(dict.fromkeys(re.findall(r"""[^\s,\[\]()'"]+""", text)))
