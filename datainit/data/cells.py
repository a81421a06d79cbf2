"""The cells of a CSV file or a workbook, as text."""

import io
import json
import zipfile

import pandas as pd

from datainit.data.files import File
from datainit.errors import InputError

DELIMITERS = ",;\t"
MOST_COLUMNS = 1000


def read_grids(table: File, encoding: str | None) -> dict[str, pd.DataFrame]:
    """A grid for each sheet of a workbook, or for each delimiter of a text file."""
    return {key: _tidy(grid) for key, grid in _raw_grids(table, encoding).items()}


def _raw_grids(table: File, encoding: str | None) -> dict[str, pd.DataFrame]:
    content = table.read()
    if table.name.lower().endswith((".xls", ".ods", ".numbers")):
        raise InputError("this format is not read; save it as xlsx or CSV.")
    if is_workbook(table):
        try:
            return pd.read_excel(
                io.BytesIO(content),
                None,
                header=None,
                dtype=str,
                na_filter=False,
                engine="openpyxl",
            )
        except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
            raise InputError(f"not a readable xlsx workbook ({error}).") from error
    try:
        text = content.decode(encoding or json.detect_encoding(content))
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"cannot be read as text ({error}). Give its encoding, as in encoding='cp1252'."
        ) from error
    grids, failure = {}, None
    for delimiter in DELIMITERS:
        width = 1 + max((line.count(delimiter) for line in text.splitlines()), default=0)
        if width > MOST_COLUMNS:
            raise InputError(f"over the limit of {MOST_COLUMNS} columns; keep only those needed.")
        try:
            if width > 1:
                grids[delimiter] = pd.read_csv(
                    io.StringIO(text), sep=delimiter, names=range(2 * width), index_col=False,
                    dtype=str, na_filter=False, skip_blank_lines=False, skipinitialspace=True,
                )  # fmt: skip
        except pd.errors.ParserError as error:
            failure = f"its quotes do not pair up ({str(error).strip()})."
    if not grids:
        raise InputError(failure or "found no two columns separated by commas, semicolons or tabs.")
    return grids


def is_workbook(table: File) -> bool:
    return table.name.lower().endswith((".xlsx", ".xlsm"))


def _tidy(grid: pd.DataFrame) -> pd.DataFrame:
    """Without stray spaces, empty rows or empty columns. The index is the row's number."""
    grid = grid.fillna("").set_axis(range(1, len(grid) + 1))
    grid = grid.loc[:, (grid != "").any()]
    grid = grid.apply(lambda cells: cells.str.replace("[\ufeff\u200b]", "", regex=True).str.strip())
    filled = grid != ""
    return grid.loc[filled.any(axis=1), filled.any()]
