"""Named columns from a delimited text file."""

import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.files import read_text

HEADER_SEARCH_LINES = 20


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


def _find_header(rows: Iterator[list[str]], columns: Sequence[str]) -> list[str] | None:
    for _ in range(HEADER_SEARCH_LINES):
        try:
            names = [cell.strip().lower() for cell in next(rows, [])]
        except csv.Error:  # the wrong separator, or a title with stray quotes
            continue
        if set(columns) <= set(names):
            return names
    return None
