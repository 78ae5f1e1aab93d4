"""CSV and its kin."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from promptdiffusion.data.tables.headers import REGULAR_SHARE, SAMPLE_ROWS, Wanted, find_header, regular_width
from promptdiffusion.data.tables.record_headers import find_record_header
from promptdiffusion.data.tables.table import Table, cell_too_long
from promptdiffusion.errors import PromptDiffusionError

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_NO_SEPARATOR = "\x1f"  # in a file of one column, an unquoted comma is part of the text
_SAMPLE_CHARACTERS = 2_000_000
_FEW_LINES = 5  # more, each with two cells, are no chance


def read_delimited(path: Path, content: str, wanted: Wanted, needs_byte_order_mark: bool) -> Table:
    grids = {separator: sample(content, separator) for separator in SEPARATORS}
    if wanted.is_records:
        spaced = {separator: sample(content, separator, keeps_spaces=True) for separator in SEPARATORS}
        separator, titles = find_record_header(path, spaced, wanted)
    else:
        separator, titles = find_header({key: [row for _, row in grid] for key, grid in grids.items()}, wanted)
    if titles >= len(grids[separator]):
        raise PromptDiffusionError(f"{path} has no rows that can be read; give it a header and some rows.")
    header_line, header = grids[separator][titles]
    as_typed = next(csv.reader(islice(_lines(content), header_line - 1, None), delimiter=separator))
    dialect: dict[str, Any] = {
        "delimiter": separator if len(header) > 1 else _NO_SEPARATOR,
        # Only where the header shows that spaces pad the cells; elsewhere they are a cell's own.
        "skipinitialspace": len(as_typed) > 1 and all(name.startswith(" ") for name in as_typed[1:]),
    }
    # Many programs write tabs with no quoting, so that a quote is only a character.
    unquoted = _rows(path, content, header_line, len(header), dialect | {"quoting": csv.QUOTE_NONE})
    try:
        rows = list(_rows(path, content, header_line, len(header), dialect))
    except PromptDiffusionError:
        if separator != "\t":
            raise
        rows = list(unquoted)
    if separator == "\t" and any("\t" in cell and "\n" in cell for _, row in rows for cell in row):
        lines = filter(str.strip, islice(_lines(content), header_line, None))
        if all(line.count("\t") == len(header) - 1 for line in lines):  # two stray quotes took whole rows for a cell
            rows = list(unquoted)
    if len(header) > 1:
        _refuse_swallowed_rows(path, content, rows, separator, dialect["skipinitialspace"])
    kind = f"text separated by {SEPARATORS[separator]}" if len(header) > 1 else "text in one column"
    return Table(
        str(path),
        f"{kind}, header on line {header_line}",
        header,
        [row for _, row in rows],
        [line for line, _ in rows],
        "line",
        separator,
        needs_byte_order_mark,
    )


def _refuse_swallowed_rows(
    path: Path, content: str, rows: list[tuple[int, list[str]]], separator: str, is_padded: bool
) -> None:
    """Two stray quotes make valid CSV, in which one cell holds lines that each look like a row."""
    breaks = {line: count for line, row in rows if (count := len(re.findall(r"\r\n?|\n", " ".join(row))))}
    if not breaks:
        return
    lines, width = list(_lines(content)), len(rows[0][1])
    known = {(column, cell.strip()) for _, row in rows for column, cell in enumerate(row) if cell.strip()}
    # The commas of "well, yes" and of "1,000" are a text's own.
    boundary = re.compile(re.escape(separator) + ("" if is_padded else r"(?! |(?<=\d,)\d{3}\b)"))
    for first, count in breaks.items():
        split = [boundary.split(line) for line in lines[first - 1 : first + count] if line.strip()]
        if sum(len(cells) == width for cells in split) < REGULAR_SHARE * len(split):
            continue
        # With two columns one comma makes a row, so a value of the column must be among the swallowed ones too.
        swallowed = [(1, split[0][-1].strip()), (0, split[-1][0].strip())]
        if width > 2 or len(split) > _FEW_LINES or known.intersection(swallowed):
            raise PromptDiffusionError(
                f"{path} line {first}: a quote opens here and closes on line {first + count}, which makes "
                f"{len(split)} rows into one; remove both quotes or, if that is one row, save the table as xlsx."
            )


def has_columns(content: str) -> bool:
    """Whether lines with no known header are rows, and not texts that happen to hold a comma."""
    for separator in SEPARATORS:
        grid = [row for _, row in sample(content, separator, keeps_spaces=True)]
        if (width := regular_width(grid)) < 2:
            continue
        if separator == "\t":
            return True
        rows = [row for row in grid if len(row) >= width and not re.match(r"\s|\d{3}\b", row[1])]
        has_labels = any(3 * len({row[column] for row in rows}) <= 2 * len(rows) for column in range(width))
        if has_labels and len(rows) >= REGULAR_SHARE * len(grid):
            return True
    return False


def sample(content: str, separator: str, keeps_spaces: bool = False) -> list[tuple[int, list[str]]]:
    """The first non-empty rows and their lines, read leniently: the separator may be the wrong one."""
    rows: list[tuple[int, list[str]]] = []
    with suppress(csv.Error):
        for row in islice(_numbered(content[:_SAMPLE_CHARACTERS], separator, keeps_spaces), SAMPLE_ROWS):
            rows.append(row)
    return rows


def _numbered(content: str, delimiter: str, keeps_spaces: bool) -> Iterator[tuple[int, list[str]]]:
    reader, line = csv.reader(_lines(content), delimiter=delimiter, skipinitialspace=not keeps_spaces), 1
    for row in reader:
        if "".join(row).strip():
            yield line, row
        line = reader.line_num + 1


def _rows(
    path: Path, content: str, header_line: int, width: int, dialect: dict[str, Any]
) -> Iterator[tuple[int, list[str]]]:
    reader, line = csv.reader(islice(_lines(content), header_line - 1, None), strict=True, **dialect), header_line
    try:
        for row in reader:
            if "".join(row[width:]).strip():
                raise csv.Error("more cells than the header has")
            if line > header_line and "".join(row).strip():
                yield line, row[:width] + [""] * (width - len(row))
            line = header_line + reader.line_num
    except csv.Error as error:
        if "field limit" in str(error):
            raise cell_too_long(f"{path} line {line}") from None
        cause = "text follows a closing quote" if "expected after" in str(error) else error
        remedy = "check its quotes" + ", and that each column has a name" * ("more cells" in str(error))
        raise PromptDiffusionError(f"{path} line {line}: {cause}; {remedy}.") from None


def _lines(content: str) -> Iterator[str]:
    return io.StringIO(content, newline="")
