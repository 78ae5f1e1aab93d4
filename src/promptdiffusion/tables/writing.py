"""A table with generated rows added, in the format that the file's extension names."""

import csv
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import count
from pathlib import Path
from typing import Any

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.files import atomic_path
from promptdiffusion.tables.table import ABSENT, Table, column_key

SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx")
MARK = "generated"
_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?\d*\.?\d+|[+-]")

NewRow = Mapping[int, Any]  # by column


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise PromptDiffusionError(f"The format follows the extension; end {path.name} in {', '.join(SUFFIXES)}.")


def mark_column(table: Table) -> str:
    taken = set(map(column_key, table.columns))
    names = (MARK if number == 1 else f"{MARK}_{number}" for number in count(1))
    return next(name for name in names if column_key(name) not in taken)


def write_grown(path: Path, table: Table, new: Sequence[NewRow], text_column: int) -> None:
    """The table's own rows, then the new ones, and a column that tells them apart."""
    try:
        _write(path, table, new, text_column)
    except UnicodeEncodeError as error:
        raise PromptDiffusionError(
            f"{table.name} holds a broken character, {error.object[error.start]!a}; mend it, or write .jsonl."
        ) from None


def _write(path: Path, table: Table, new: Sequence[NewRow], text_column: int) -> None:
    columns, suffix = [*table.columns, mark_column(table)], path.suffix.lower()
    rows = [[*row, False] for row in table.rows]
    rows += [[*(row.get(index) for index in range(len(table.columns))), True] for row in new]
    with atomic_path(path) as partial:
        if suffix == ".jsonl":
            _write_json(partial, _unique(columns), rows)
        elif suffix == ".parquet":
            _write_parquet(partial, _unique(columns), rows, table.schema)
        elif suffix == ".xlsx":
            from promptdiffusion.tables.workbooks import write_workbook

            write_workbook(partial, [columns, *([*map(_plain, row)] for row in rows)])
        else:
            for row in rows[len(table.rows) :]:
                row[text_column] = _as_text(row[text_column])
            _write_delimited(partial, suffix, [columns, *rows], table)


def _write_delimited(path: Path, suffix: str, rows: list[list[Any]], table: Table) -> None:
    separator = "\t" if suffix == ".tsv" else table.separator.strip() or ","
    with path.open("w", newline="", encoding="utf-8-sig" if table.needs_byte_order_mark else "utf-8") as file:
        # Cells that came from such a file stay as they were. From another format, a text must not turn into a formula.
        keep = _plain if table.separator else lambda value: _as_text(_plain(value))
        csv.writer(file, delimiter=separator).writerows(map(keep, row) for row in rows)


def _write_json(path: Path, columns: list[str], rows: list[list[Any]]) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace") as file:
        for row in rows:
            line = {name: value for name, value in zip(columns, row, strict=True) if value is not ABSENT}
            file.write(json.dumps(line, ensure_ascii=False, default=_listed) + "\n")


def _write_parquet(path: Path, columns: list[str], rows: list[list[Any]], schema: Any) -> None:
    import pyarrow.parquet

    types, arrays = dict(enumerate(schema.types if schema else ())), []
    for index in range(len(columns)):
        values = [None if row[index] is ABSENT else row[index] for row in rows]
        kinds, array = {float if type(value) is int else type(value) for value in values if value is not None}, None
        # A column of Parquet has one type. Left to itself, pyarrow would turn the number 7 into a date.
        if index in types or (len(kinds) <= 1 and not any(map(_holds_object, values))):
            with suppress(pyarrow.ArrowException, OverflowError):
                array = pyarrow.array(values, types.get(index))
        if array is None:
            array = pyarrow.array([None if value is None else str(_plain(value)) for value in values])
        arrays.append(array)
    pyarrow.parquet.write_table(pyarrow.table(arrays, names=columns), path)


def _holds_object(value: Any) -> bool:
    """Parquet would give every row the keys of all, and cannot hold an empty object."""
    return isinstance(value, dict) or (isinstance(value, list) and any(map(_holds_object, value)))


def _unique(columns: list[str]) -> list[str]:
    """A format with keys cannot hold two columns of one name."""
    return [name if name not in columns[:index] else f"{name}_{index + 1}" for index, name in enumerate(columns)]


def _listed(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _plain(value: Any) -> Any:
    """A value that one cell can hold."""
    if value is None or value is ABSENT:
        return None
    value = value.tolist() if hasattr(value, "tolist") else value  # printing a long array would shorten it
    if isinstance(value, str | int | float | Decimal | date | time | timedelta):
        return value
    return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | dict) else str(value)


def _as_text(value: Any) -> Any:
    """A spreadsheet that opens delimited text runs a cell that starts like a formula, unless an apostrophe leads."""
    return "'" + value if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value
