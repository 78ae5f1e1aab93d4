"""Results as a table: the user's records with a text beside each, or the texts alone."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from promptdiffusion.data.tables.table import Table
from promptdiffusion.data.tables.writing import delimited_lines, free_column, write_table
from promptdiffusion.writing.output import mark_of

Lines = Iterable[Mapping[str, Any]]  # results, as in JSON Lines


@dataclass(frozen=True)
class TextTable:
    records: Table | None
    n: int
    rows: Sequence[int]  # of `records`, one for each request
    is_edit: bool

    def write(self, path: Path, lines: Path) -> None:
        """From the JSON lines that the run wrote as it went."""
        with lines.open("rb") as file:
            write_table(path, *self._content(map(json.loads, file)), self.records)

    def as_csv(self, lines: Lines) -> str:
        return delimited_lines(*self._content(lines), self.records)

    def _content(self, lines: Lines) -> tuple[list[str], list[Sequence[Any]]]:
        """A record that got no text keeps its row. An edit has a row for each version that was found."""
        added = ["edited", "note"] if self.is_edit else ["text"]
        cells = {line["index"]: [line["text"], mark_of(line)][: len(added)] for line in lines}
        if self.records is None:
            return added, [*cells.values()]
        empty, rows = [""] * len(added), list[Sequence[Any]]()
        firsts = {row: number * self.n for number, row in enumerate(self.rows)}
        for row, record in enumerate(self.records.rows):
            own = [cells.get(firsts[row] + turn, empty) for turn in range(self.n)] if row in firsts else []
            own = [found for found in own if found != empty or not self.is_edit]
            rows += ([*record, *found] for found in own or [empty])
        return [*self.records.columns, *(free_column(self.records, name) for name in added)], rows
