"""A table as it was read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from promptdiffusion.errors import PromptDiffusionError

MAX_CELL_CHARACTERS = 100_000
LISTED_COLUMNS = 30
ABSENT: Any = ...  # the cell of a key that a JSON object lacks


@dataclass(frozen=True)
class Table:
    """Cells keep their own types and spacing, so that the rows can be written out again unchanged."""

    name: str
    kind: str  # what was read, in words
    columns: list[str]
    rows: list[Sequence[Any]]
    numbers: Sequence[int]  # where each row stands in its file
    unit: str = "row"
    separator: str = ""  # these two for delimited text
    needs_byte_order_mark: bool = False
    schema: Any = None  # Parquet's types
    document: str = ""  # the whole of a Rasa file, which holds more than its examples

    def place(self, row: int) -> str:
        return f"{self.name} {self.unit} {self.numbers[row]}"

    def column(self, wanted: str) -> int:
        found = [index for index, name in enumerate(self.columns) if name == wanted]
        found = found or [index for index, name in enumerate(self.columns) if column_key(name) == column_key(wanted)]
        if len(found) > 1:
            raise PromptDiffusionError(f"{self.name} has {len(found)} columns named {wanted!r}; rename all but one.")
        if not found:
            raise PromptDiffusionError(
                f"{self.name} has no column {wanted!r}; its columns are {self.listing}. Name or add the one meant."
            )
        return found[0]

    @property
    def listing(self) -> str:
        names = [repr(name[:40]) for name in self.columns if name.strip()]
        return ", ".join(names[:LISTED_COLUMNS] + ["..."] * (len(names) > LISTED_COLUMNS))

    def with_rows(self, kept: Sequence[int]) -> "Table":
        return replace(self, rows=[self.rows[row] for row in kept], numbers=[self.numbers[row] for row in kept])

    def cells(self, column: int) -> list[str]:
        return [as_cell(self.place(index), row[column]) for index, row in enumerate(self.rows)]


def column_key(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def is_blank(value: object) -> bool:
    if hasattr(value, "__len__"):
        return isinstance(value, str) and not value.strip()
    return value is None or value is ABSENT or value != value


def as_cell(place: str, value: object) -> str:
    """A value as text on one line."""
    if not isinstance(value, str) and hasattr(value, "__len__"):
        raise PromptDiffusionError(f"{place} holds a list or an object where a text belongs; keep one value a cell.")
    text = "" if is_blank(value) else str(value)
    if len(text) > MAX_CELL_CHARACTERS:
        raise cell_too_long(place)
    if re.search(r"[\ud800-\udfff]", text):
        raise PromptDiffusionError(f"{place} holds a broken character; mend it.")
    return " ".join(re.sub("[\u200b\ufeff]", "", text).split())


def cell_too_long(place: str) -> PromptDiffusionError:
    return PromptDiffusionError(
        f"{place} has a cell of over {MAX_CELL_CHARACTERS:,} characters; shorten it, or check for an unclosed quote."
    )
