"""A table of labels, as people really save it."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from datainit.data.cells import is_workbook, read_grids
from datainit.data.files import File, is_image
from datainit.data.names import Names, whole_number
from datainit.errors import InputError, listing

SAMPLED_ROWS = 2000  # Enough to tell which column names the files.
LABEL_HEADS = {"label", "labels", "class", "classname", "classlabel", "category", "target"}
NOTE_HEADS = {"note", "notes", "remark", "remarks", "comment", "comments"}
SPREADSHEET_ERROR = re.compile(r"#(N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|SPILL!)")
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]")
FILE_HEADS = {"id", "file", "filename", "image", "imageid", "imagename", "img", "name", "path"}


@dataclass(frozen=True)
class TableOptions:
    file_column: str | None = None
    label_column: str | None = None
    group: str | None = None
    encoding: str | None = None
    sheet: str | None = None


class Entry(NamedTuple):
    label: str
    group: str = ""


def read_table(table: File, images: list[str], options: TableOptions) -> dict[str, Entry]:
    """The label, and the group if asked for, of each image that the table labels."""
    names = Names(images)
    try:
        grid = _best_grid(table, names, options)
        heads, rows = _below_header(grid, names, options)
        file_column = _file_column(heads, rows, names, options.file_column)
        group = None if options.group is None else _column(heads, options.group)
        label = _label_column(heads, [file_column, group], options.label_column)
        return _entries(rows, names, file_column, label, group)
    except InputError as error:
        raise InputError(f"{table.name}: {error}") from error


def _matches(grid: pd.DataFrame, names: Names) -> dict[int, int]:
    """How many different images each column names."""
    return {
        column: sum(bool(names.find(cell)) for cell in grid[column].unique()[:SAMPLED_ROWS])
        for column in grid
    }


def _best_grid(table: File, names: Names, options: TableOptions) -> pd.DataFrame:
    grids = read_grids(table, options.encoding)
    if options.sheet is not None and is_workbook(table):
        if options.sheet not in grids:
            raise InputError(f"no sheet {options.sheet!r}; there are {', '.join(grids)}.")
        grids = {options.sheet: grids[options.sheet]}
    hits = {
        key: max(_matches(grid, names).values()) for key, grid in grids.items() if grid.shape[1] > 1
    }
    fitting = [key for key in hits if hits[key]]
    if not fitting:
        raise InputError("no column names the images. It needs file names beside their labels.")
    best = max(fitting, key=hits.__getitem__)
    rivals = [key for key in fitting if hits[key] > 2 or hits[key] == hits[best]]
    if len(rivals) > 1 and is_workbook(table):
        raise InputError(f"the sheets {', '.join(rivals)} all name images; choose with sheet=.")
    return grids[best]


def _word(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.casefold())


def _below_header(
    grid: pd.DataFrame, names: Names, options: TableOptions
) -> tuple[dict[int, str], pd.DataFrame]:
    """Each column's heading, and the rows of data. Titles are left out; no header is needed."""
    hits = _matches(grid, names)
    cells = grid[max(hits, key=hits.__getitem__)]
    first = next(row for row, cell in cells.items() if names.find(cell))
    body = grid.loc[first:]
    # A row above the first image may be a title, the header, or an image that is missing.
    above = grid.loc[: first - 1]
    above = above[(above != "").sum(axis=1) >= min(2, grid.shape[1])]
    given = [options.file_column, options.label_column, options.group]
    known = LABEL_HEADS | FILE_HEADS | {_word(name) for name in given if name}
    patterns = {re.sub(r"\d+", "0", cell) for cell in cells.loc[first:]}
    values = {cell for column in body for cell in body[column].unique()} - {""}

    def rank(row: int) -> tuple[bool, bool, int]:
        cell, line = cells[row], above.loc[row]
        like_data = is_image(cell) or re.sub(r"\d+", "0", cell) in patterns - {""}
        like_data = like_data or any(value in values for value in line)
        return any(_word(value) in known for value in line), not like_data, row

    header = max(above.index[:100], key=rank, default=None)
    if header is None or not any(rank(header)[:2]):
        rows = pd.concat([above, body])
        rows = rows.loc[:, (rows != "").any()]
        return {column: str(place + 1) for place, column in enumerate(rows)}, rows
    rows = grid.loc[header + 1 :]
    heads = grid.loc[header]
    rows = rows[(rows != heads).any(axis=1)]  # Files that were joined repeat the header.
    rows = rows.loc[:, (rows != "").any() | (heads != "")]
    for column in rows:
        if not heads[column] and column > heads[heads != ""].index[-1]:
            row = rows.index[rows[column] != ""][0]
            raise InputError(f"row {row} has more cells than the header: {rows.at[row, column]!r}.")
    # pandas and R write their row numbers into a first column without a heading.
    numbering = [
        column
        for column in rows.columns[:1]
        if heads[column] in ("", "Unnamed: 0") and rows.shape[1] > 2
        and rows[column].str.isdigit().all()
    ]  # fmt: skip
    return {column: heads[column] for column in rows if column not in numbering}, rows


def _column(heads: dict[int, str], name: str) -> int:
    found = [column for column, head in heads.items() if head == name]
    found = found or [column for column, head in heads.items() if _word(head) == _word(name)]
    if len(found) != 1:
        problem = "several columns are" if found else "no column is"
        raise InputError(f"{problem} called {name!r}; there are {_list(heads, list(heads))}.")
    return found[0]


def _list(heads: dict[int, str], columns: list[int]) -> str:
    return ", ".join(repr(heads[column]) for column in columns)


def _file_column(heads: dict[int, str], rows: pd.DataFrame, names: Names, name: str | None) -> int:
    if name is not None:
        return _column(heads, name)
    hits = _matches(rows[list(heads)], names)
    rivals = [column for column in heads if 2 * hits[column] > max(hits.values())]
    rivals = [c for c in rivals if _word(heads[c]) not in LABEL_HEADS] or rivals
    # Where files are called 1.jpg, a column of numbers matches too; one with extensions wins.
    rivals = [c for c in rivals if rows[c].map(is_image).any()] or rivals
    if len(rivals) != 1:
        raise InputError(
            f"any of {_list(heads, rivals or list(heads))} could name the files; "
            "choose with file_column=."
        )
    return rivals[0]


def _label_column(heads: dict[int, str], taken: list[int | None], name: str | None) -> int:
    if name is not None:
        return _column(heads, name)
    free = [
        column for column in heads if column not in taken and _word(heads[column]) not in NOTE_HEADS
    ]
    rivals = [column for column in free if _word(heads[column]) in LABEL_HEADS] or free
    if not rivals:
        raise InputError("no column holds labels.")
    if len(rivals) > 1:
        raise InputError(
            f"any of {_list(heads, rivals)} could hold the labels; choose with label_column=."
        )
    return rivals[0]


def _entries(
    rows: pd.DataFrame, names: Names, files: int, labels: int, groups: int | None
) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    faults: dict[str, list[str]] = {}
    columns = [rows[files], rows[labels], rows[labels if groups is None else groups]]
    for row, cell, label, group in zip(rows.index, *(c.tolist() for c in columns), strict=True):
        if not label:
            continue
        entry = Entry(whole_number(label), "" if groups is None else whole_number(group))
        found = names.find(cell)
        if not found:
            problem, detail = "Missing images", cell or "no file name"
        elif len(found) > 1:
            problem, detail = "Names that fit several files", f"{cell}: {', '.join(found[:3])}"
        elif SPREADSHEET_ERROR.fullmatch(label):
            problem, detail = "Spreadsheet errors in place of labels", f"{found[0]}: {label}"
        elif CONTROL_CHARACTER.search(label + group):  # Unseen, it would split a class or a group.
            text = " ".join(entry).strip()
            problem, detail = "Colour codes or control characters", f"{found[0]}: {text!a}"
        elif not group:
            problem, detail = "Images without a group", found[0]
        elif (earlier := entries.setdefault(found[0], entry)) != entry:
            both = " and ".join(" ".join(each).strip() for each in (earlier, entry))
            problem, detail = "Conflicting entries", f"{found[0]}: {both}"
        else:
            continue
        faults.setdefault(problem, []).append(f"{detail} (row {row})")
    if faults:
        raise InputError("\n".join(listing(*fault) for fault in faults.items()))
    if not entries:
        raise InputError("the column of labels is empty.")
    return entries
