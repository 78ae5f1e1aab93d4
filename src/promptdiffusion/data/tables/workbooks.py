"""Excel's xlsx."""

import re
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from datetime import datetime, time
from decimal import ROUND_HALF_UP, Decimal, localcontext
from pathlib import Path
from typing import Any
from xml.parsers import expat

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.utils import range_boundaries

from promptdiffusion.data.tables.headers import SAMPLE_ROWS, Wanted, find_header
from promptdiffusion.data.tables.record_headers import find_record_header
from promptdiffusion.data.tables.table import Table, is_blank
from promptdiffusion.errors import PromptDiffusionError, first_line

MAX_ROWS, MAX_CELL_CHARACTERS = 1_048_575, 32_767  # Excel's own
EXACT_NUMBERS = 10**15  # Excel rounds longer ones
_PERCENT = re.compile(r"[^\";]*?[0#](?:\.([0#]+))?(?:\\?\s)?%")  # a quoted or escaped % does not multiply

Rows = list[tuple[int, list[Any]]]


def read_workbook(path: Path, sheet: str | None, wanted: Wanted) -> Table:
    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = {page.title: _rows(page, wanted.is_records) for page in book.worksheets}
            merged = {page.title: _merged_ranges(page) for page in book.worksheets}
    except Exception as error:  # a damaged file surfaces as an error of zip, of XML or of the library
        raise PromptDiffusionError(f"Cannot read {path} as xlsx ({first_line(error)}); save it again.") from None
    name = _choose_sheet(path, {name: rows for name, rows in sheets.items() if rows}, sheet, wanted)
    rows, width = sheets[name], max(len(row) for _, row in sheets[name])
    if wanted.is_records:
        _, titles = find_record_header(path, {"": rows[:SAMPLE_ROWS]}, wanted)
    else:
        _, titles = find_header({"": [row for _, row in rows[:SAMPLE_ROWS]]}, wanted)
    header, *body = [row + [None] * (width - len(row)) for _, row in rows[titles:]]
    numbers = [number for number, _ in rows[titles + 1 :]]
    for column, top, _, bottom in merged[name]:  # a cell that is merged downwards belongs to each of its rows
        first = bisect_left(numbers, top)
        if column <= width and numbers[first : first + 1] == [top]:
            for row in body[first + 1 : bisect_right(numbers, bottom)]:
                row[column - 1] = body[first][column - 1]
    return Table(
        str(path),
        f"sheet {name!r}, header on row {rows[titles][0]}",
        ["" if cell is None else str(cell) for cell in header],
        list(body),
        numbers,
    )


def _choose_sheet(path: Path, sheets: dict[str, Rows], given: str | None, wanted: Wanted) -> str:
    if not sheets:
        raise PromptDiffusionError(f"{path} is empty; give it a header and some rows.")
    if given is not None:
        found = [name for name in sheets if name.strip().casefold() == given.strip().casefold()]
    else:
        found = [name for name, rows in sheets.items() if any(wanted.fits(row) for _, row in rows[:SAMPLE_ROWS])]
        found = found or list(sheets)
    if len(found) != 1:
        cause = "has several sheets" if given is None else f"has no sheet {given!r} with rows in it"
        raise PromptDiffusionError(f"{path} {cause}; give --sheet one of {', '.join(map(repr, sheets))}.")
    return found[0]


def _rows(page: Any, shows_percent: bool) -> Rows:
    page.reset_dimensions()  # some programs write wrong ones
    rows = []
    for number, cells in enumerate(page.iter_rows(), 1):
        values = [_as_shown(cell, shows_percent) for cell in cells]
        while values and is_blank(values[-1]):
            values.pop()
        if values:
            rows.append((number, values))
    return rows


def _merged_ranges(page: Any) -> list[tuple[int, int, int, int]]:
    """Left, top, right, bottom. openpyxl gives them only outside read-only mode, where it builds every merged cell."""
    ranges = []

    def note(tag: str, attributes: dict[str, str]) -> None:
        if tag.rpartition(":")[2] == "mergeCell" and all(bounds := range_boundaries(attributes["ref"])):
            ranges.append(bounds)

    parser = expat.ParserCreate()
    parser.StartElementHandler = note
    with page._get_source() as source:
        parser.ParseFile(source)
    return ranges


def _as_shown(cell: Any, shows_percent: bool) -> Any:
    """A code keeps the leading zeros of its format, and a date does not gain a time."""
    if shows_percent and type(cell.value) in (int, float) and (percent := _PERCENT.match(cell.number_format)):
        with localcontext(rounding=ROUND_HALF_UP):
            return f"{Decimal(str(cell.value)):.{len(percent[1] or '')}%}"
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    if isinstance(cell.value, datetime) and cell.value.time() == time() and "h" not in cell.number_format.lower():
        return cell.value.date()
    return cell.value


def write_workbook(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    book = openpyxl.Workbook(write_only=True)
    page = book.create_sheet()
    checked = [[_fitting(value, number) for value in row] for number, row in enumerate(rows, 1)]
    for row in checked:
        page.append([_text_cell(page, value) if isinstance(value, str) else value for value in row])
    book.save(path)


def _fitting(value: Any, row: int) -> Any:
    if getattr(value, "tzinfo", None) or (isinstance(value, int) and abs(value) >= EXACT_NUMBERS):
        value = str(value)
    is_text = isinstance(value, str)
    if row > MAX_ROWS or (is_text and (len(value) > MAX_CELL_CHARACTERS or ILLEGAL_CHARACTERS_RE.search(value))):
        raise PromptDiffusionError(
            f"xlsx cannot hold row {row:,}: too many rows, too long a cell or a control character. "
            "Give --out a .csv or .parquet file."
        )
    return value


def _text_cell(page: Any, text: str) -> Any:
    cell = WriteOnlyCell(page, text)
    cell.data_type = "s"  # or one that starts with = would be a formula
    return cell
