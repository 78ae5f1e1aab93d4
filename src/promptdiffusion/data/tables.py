"""Named columns from a table."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from promptdiffusion.errors import PromptDiffusionError, first_line
from promptdiffusion.files import json_lines, read_text

HEADER_SEARCH_LINES = 20
TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet")


def read_texts(path: Path) -> list[str]:
    """A table's `text` column or, from a file of any other kind, each line."""
    if path.suffix.lower() in TABLE_SUFFIXES:
        return [text for _, (text,) in read_table(path, ("text",))]
    return read_text(path).splitlines()


def read_table(path: Path, columns: Sequence[str]) -> list[tuple[str, list[str]]]:
    """Where each row stands, and its cells. The extension says whether it is JSON Lines, Parquet or delimited."""
    columns = [column.strip().lower() for column in columns]
    if path.suffix.lower() == ".jsonl":
        rows = list(json_lines(path))
    elif path.suffix.lower() == ".parquet":
        rows = [(f"{path} row {number}", row) for number, row in enumerate(_read_parquet(path), 1)]
    else:
        rows = [
            (f"{path} line {line}", dict(zip(columns, cells, strict=True)))
            for line, cells in read_columns(path, columns)
        ]
    found = [(place, json_cells(place, row, columns)) for place, row in rows]
    for index, column in enumerate(columns):
        if found and all(cells[index] is None for _, cells in found):
            raise PromptDiffusionError(f"{path} has no column {column!r}; add it, or rename the one that is meant.")
    return [(place, [as_cell(place, cell) for cell in cells]) for place, cells in found]


def json_cells(place: str, row: object, columns: Sequence[str]) -> list[Any]:
    if not isinstance(row, dict):
        raise PromptDiffusionError(f'{place} is not an object; write it as {{"{columns[0]}": "..."}}.')
    lowered = {key.strip().lower(): value for key, value in row.items()}
    return [lowered.get(column.strip().lower()) for column in columns]


def as_cell(place: str, value: object) -> str:
    text = "" if value is None else " ".join(str(value).split())
    if isinstance(value, list | dict | bytes) or re.search(r"[\ud800-\udfff]", text):
        raise PromptDiffusionError(
            f"{place} holds a list, an object or a broken character where a text belongs; mend it."
        )
    return text


def read_columns(path: Path, columns: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """Each non-empty row's line number and cells. The header is the first line that names every column."""
    content = read_text(path)
    for separator in ",;\t|":
        rows = csv.reader(io.StringIO(content), delimiter=separator, skipinitialspace=True, strict=True)
        header = _find_header(rows, columns)
        if header is None:
            continue
        try:
            for row in rows:
                cells = [cell.strip() for cell in row] + [""] * len(header)
                if any(cells[len(header) :]):
                    raise csv.Error("more cells than the header has")
                if any(cells):
                    yield rows.line_num, [cells[header.index(column)] for column in columns]
        except csv.Error as error:
            raise PromptDiffusionError(f"{path} line {rows.line_num}: {error}; check its quotes.") from None
        return
    raise PromptDiffusionError(f"{path} has no header with the columns {' and '.join(columns)}; add one.")


def read_classed_parquet(path: Path, classes: Sequence[str]) -> list[tuple[str, str]]:
    """Each row's `text`, and the class that its `label` numbers."""
    rows = [cells for _, cells in read_table(path, ("text", "label")) if any(cells)]
    names = {str(number): name for number, name in enumerate(classes)}
    if {label for _, label in rows} != names.keys():
        raise PromptDiffusionError(f"The labels in {path} are not 0 to {len(classes) - 1}; use the corpus's own file.")
    return [(text, names[label]) for text, label in rows]


def _read_parquet(path: Path) -> list[dict[str, Any]]:
    import pyarrow.parquet  # large, and `generate` seldom needs it

    try:
        return pyarrow.parquet.read_table(path).to_pylist()
    except (OSError, pyarrow.ArrowException) as error:
        raise PromptDiffusionError(f"Cannot read {path} as Parquet ({first_line(error)}); check the file.") from None


def _find_header(rows: Iterator[list[str]], columns: Sequence[str]) -> list[str] | None:
    for _ in range(HEADER_SEARCH_LINES):
        try:
            names = [cell.strip().lower() for cell in next(rows, [])]
        except csv.Error:  # the wrong separator, or a title with stray quotes
            continue
        if set(columns) <= set(names):
            return names
    return None
