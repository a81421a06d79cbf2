"""The errors that name something the caller can fix."""

from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The command line prints the message without a traceback."""


class MissingDataset(InputError):
    """A dataset is not on this machine. The message says how to get it."""


class DataWarning(UserWarning):
    """Something about the images that is worth knowing, but does not stop the work."""


def listing(problem: str, items: Iterable[object], most: int = 20) -> str:
    """A heading with a count, then one line for each of the first few items."""
    lines = [f"  {item}" for item in items]
    rest = [f"  ... and {len(lines) - most} more"] if len(lines) > most else []
    return "\n".join([f"{problem} ({len(lines)}):", *lines[:most], *rest])


def require_one_of(what: str, value: object, choices: Iterable[object]) -> None:
    choices = list(choices)
    if value not in choices:
        raise InputError(f"Unknown {what} {value!r}; choose from {', '.join(map(str, choices))}.")
