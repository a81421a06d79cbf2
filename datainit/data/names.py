"""Find the image that a table cell names: with or without its extension or folders."""

import re
import unicodedata
from collections import defaultdict
from decimal import Decimal

from datainit.data.files import is_image

DECIMAL = re.compile(r"-?\d+[.,]\d+(E[-+]\d\d)?", re.IGNORECASE)


def whole_number(cell: str) -> str:
    """Undo a spreadsheet's 1.0, 1,0 or 1.0E+00. Other text, and 007, stay."""
    narrow = cell if cell.isascii() else unicodedata.normalize("NFKC", cell)
    if DECIMAL.fullmatch(narrow) and (value := Decimal(narrow.replace(",", "."))) == int(value):
        return str(int(value))
    return narrow if cell.isdecimal() else cell


def _normal(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\\", "/").casefold()


class Names:
    def __init__(self, names: list[str]) -> None:
        self._exact = set(names)
        self._whole: dict[str, list[str]] = defaultdict(list)
        self._tails: dict[str, list[str]] = defaultdict(list)
        for name in names:
            normal = _normal(name)
            for form in [normal, normal.rpartition(".")[0]] if is_image(name) else [normal]:
                self._whole[form].append(name)
                while "/" in form:
                    form = form.partition("/")[2]
                    self._tails[form].append(name)

    def find(self, cell: str) -> list[str]:
        """The files that `cell` may mean; more than one if it is ambiguous."""
        if cell in self._exact:
            return [cell]
        name = _normal(cell).removeprefix("./")
        for form in (name, whole_number(name)):
            if found := self._whole.get(form) or self._tails.get(form):
                return found
        while "/" in name:  # The table may name folders above the one that was given.
            name = name.partition("/")[2]
            if found := self._whole.get(name):
                return found
        return []
