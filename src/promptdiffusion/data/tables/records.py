"""A table whose rows are facts to write about. It has any columns, and none of texts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any

from promptdiffusion.data.tables.headers import Wanted
from promptdiffusion.data.tables.reading import open_file
from promptdiffusion.data.tables.table import Table, as_cell, column_key, is_blank
from promptdiffusion.errors import PromptDiffusionError

_UNNAMED = re.compile(r"\s*|Unnamed: \d+|__index_level_\d+__")  # the last two are pandas' words for no name
_NO_VALUE = ("n/a", "#n/a", "null", "-")
_INITIALS = {"Y": "yes", "N": "no"}  # only a column with both is taken so, since one alone may be a size or an axis


@dataclass(frozen=True)
class Records:
    table: Table
    facts: list[dict[str, str]]  # one for each of the table's rows, without its blank cells


def read_records(
    path: Path, columns: Sequence[str] = (), sheet: str | None = None, encoding: str | None = None
) -> Records:
    """The facts come from `columns`, or from all. Their values are as a person sees them."""
    table = open_file(path, Wanted(others=columns, is_records=True), sheet, encoding)
    fields = _fields(table)
    kept = [index for index, row in enumerate(table.rows) if _is_record(table, row, fields)]
    if not kept:
        raise PromptDiffusionError(f"{path} has no rows; give it a header, and a row for each record below it.")
    table = table.with_rows(kept)
    chosen = {
        as_cell(table.name, table.columns[i]): values_of(table, i) for i in [*map(table.column, columns)] or fields
    }
    return Records(table, [{name: cells[i] for name, cells in chosen.items() if cells[i]} for i in range(len(kept))])


def _fields(table: Table) -> list[int]:
    named = [index for index, name in enumerate(table.columns) if not _UNNAMED.fullmatch(name)]
    for index, name in enumerate(table.columns):
        if index in named:
            if (times := sum(column_key(other) == column_key(name) for other in table.columns)) > 1:
                raise PromptDiffusionError(f"{table.name} has {times} columns named {name!r}; rename all but one.")
            continue
        filled = [str(row[index]) for row in table.rows if not is_blank(row[index])]
        is_index = name.startswith("__") or (index < min(named, default=0) and all(map(str.isdecimal, filled)))
        if filled and not is_index:
            raise PromptDiffusionError(
                f"Column {index + 1} of {table.name} ({table.kind}) has values, such as {filled[0][:40]!r}, but no "
                "name; name it or delete it, or delete any title above the header."
            )
    return named


def _is_record(table: Table, row: Sequence[Any], fields: Sequence[int]) -> bool:
    """Not blank, nor the end of a pasted Markdown block, nor the header again, as in exports that were joined."""
    is_header = len(fields) > 1 and all(row[index] == table.columns[index] for index in fields)
    return not is_header and not all(is_blank(row[index]) or row[index] == "```" for index in fields)


def values_of(table: Table, column: int) -> list[str]:
    digits = 7 if table.schema and "float" in str(table.schema.types[column]) else 15  # Arrow's float has 32 bits
    values = []
    for index, row in enumerate(table.rows):
        place = f"{table.place(index)}, column {table.columns[column]!r},"
        items = row[column] if isinstance(row[column], list) else [row[column]]
        values.append(", ".join(filter(None, (as_cell(place, _as_seen(item, digits)) for item in items))))
    values = ["" if value.casefold() in _NO_VALUE else value for value in values]
    return [_INITIALS.get(value, value) for value in values] if set(values) - {""} == _INITIALS.keys() else values


def _as_seen(value: Any, digits: int) -> Any:
    if is_blank(value):
        return None
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        value = int(value) if value.is_integer() else Decimal(f"{value:.{digits}g}")
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, datetime) and value.time() == time():
        return value.date()
    if isinstance(value, datetime | time) and not (value.second or value.microsecond):
        return value.isoformat(timespec="minutes").replace("T", " ")
    return value
