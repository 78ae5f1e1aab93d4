"""Writing a table, in the format that the file's extension names."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from promptdiffusion.data.tables.table import ABSENT, Table, column_key
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.files import atomic_path

SUFFIXES = (".csv", ".tsv", ".jsonl", ".json", ".parquet", ".xlsx")
MARK, NOTES = "generated", ("source_row", "score")
_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?\d*\.?\d+|[+-]")

Rows = Sequence[Sequence[Any]]


class NewRow(NamedTuple):
    cells: Mapping[int, Any]  # by column
    source_row: int | None = None  # counted from 1 among the table's rows
    score: float | None = None

    @property
    def notes(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in NOTES}


def check_suffix(path: Path, known: Sequence[str] = SUFFIXES) -> None:
    if path.suffix.lower() not in known:
        raise PromptDiffusionError(f"The format follows the extension; end {path.name} in {', '.join(known)}.")


def free_column(table: Table, name: str) -> str:
    """`name`, or `name_2` and so on if the table has such a column."""
    taken = set(map(column_key, table.columns))
    names = (name if number == 1 else f"{name}_{number}" for number in count(1))
    return next(free for free in names if column_key(free) not in taken)


def write_grown(path: Path, table: Table, new: Sequence[NewRow], text_column: int) -> None:
    """The table's own rows, then the new ones, and a last column that tells them apart."""
    added = [[*(row.cells.get(index) for index in range(len(table.columns))), *row.notes.values(), True] for row in new]
    if path.suffix.lower() in (".csv", ".tsv"):
        for cells in added:  # these texts are ours, though their column is the table's
            cells[text_column] = _as_text(cells[text_column])
    columns = [*table.columns, *(free_column(table, name) for name in (*NOTES, MARK))]
    write_table(path, columns, [*([*row, *[None] * len(NOTES), False] for row in table.rows), *added], table)


def write_table(path: Path, columns: Sequence[str], rows: Rows, source: Table | None = None) -> None:
    """The leading columns may be those of `source`, whose separator and types are then kept."""
    check_suffix(path)
    suffix = path.suffix.lower()
    try:
        with atomic_path(path) as partial:
            if suffix in (".jsonl", ".json"):
                _write_json(partial, _unique(columns), rows, is_array=suffix == ".json")
            elif suffix == ".parquet":
                types = source.schema.types[: _shared(columns, source)] if source and source.schema else []
                _write_parquet(partial, _unique(columns), rows, dict(enumerate(types)))
            elif suffix == ".xlsx":
                from promptdiffusion.data.tables.workbooks import write_workbook

                write_workbook(partial, [columns, *([*map(_plain, row)] for row in rows)])
            else:
                encoding = "utf-8-sig" if source and source.needs_byte_order_mark else "utf-8"
                with partial.open("w", newline="", encoding=encoding) as file:
                    file.writelines(_delimited(columns, rows, source, has_tabs=suffix == ".tsv"))
    except UnicodeEncodeError as error:
        raise _broken(error, source) from None


def delimited_lines(columns: Sequence[str], rows: Rows, source: Table | None = None) -> str:
    """What `write_table` puts in a .csv file, with no byte-order mark and with each row ending in a newline."""
    text = "".join(line.removesuffix("\r\n") + "\n" for line in _delimited(columns, rows, source))
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise _broken(error, source) from None
    return text


def _broken(error: UnicodeEncodeError, source: Table | None) -> PromptDiffusionError:
    name = source.name if source else "The table"
    return PromptDiffusionError(
        f"{name} holds a broken character, {error.object[error.start]!a}; mend it, or write .jsonl."
    )


def _shared(columns: Sequence[str], source: Table) -> int:
    """How many of the leading columns are the source's."""
    return len(source.columns) if list(columns[: len(source.columns)]) == source.columns else 0


def _delimited(columns: Sequence[str], rows: Rows, source: Table | None, has_tabs: bool = False) -> Iterator[str]:
    """Cells that came from delimited text stay as they were. No other text may turn into a formula."""
    separator = "\t" if has_tabs else (source and source.separator.strip()) or ","
    kept = _shared(columns, source) if source and source.separator else 0
    for row in (columns, *rows):
        cells, line = list(map(_plain, row)), io.StringIO()
        csv.writer(line, delimiter=separator).writerow([*cells[:kept], *map(_as_text, cells[kept:])])
        yield line.getvalue()


def _write_json(path: Path, columns: list[str], rows: Rows, is_array: bool) -> None:
    objects = ({name: value for name, value in zip(columns, row, strict=True) if value is not ABSENT} for row in rows)
    lines = (json.dumps(line, ensure_ascii=False, default=_listed) for line in objects)
    with path.open("w", encoding="utf-8", errors="backslashreplace") as file:
        file.writelines(["[\n", ",\n".join(lines), "\n]\n"] if is_array else (line + "\n" for line in lines))


def _write_parquet(path: Path, columns: list[str], rows: Rows, types: Mapping[int, Any]) -> None:
    import pyarrow.parquet

    arrays = []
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


def _unique(columns: Sequence[str]) -> list[str]:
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
