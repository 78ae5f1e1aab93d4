"""Results as a table: the user's records with a text beside each, or the texts alone."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from promptdiffusion.data.tables.table import Table
from promptdiffusion.data.tables.writing import delimited_lines, free_column, write_table
from promptdiffusion.files import read_text

Texts = Iterable[tuple[int, str]]  # each with its index in the run


@dataclass(frozen=True)
class TextTable:
    records: Table | None
    n: int

    def write(self, path: Path, lines: Path) -> None:
        """From the JSON lines that the run wrote as it went."""
        written = (json.loads(line) for line in read_text(lines).split("\n") if line)
        write_table(path, *self._content((line["index"], line["text"]) for line in written), self.records)

    def as_csv(self, texts: Texts) -> str:
        return delimited_lines(*self._content(texts), self.records)

    def _content(self, texts: Texts) -> tuple[list[str], list[Sequence[Any]]]:
        """A record that got no text keeps its row."""
        if self.records is None:
            return ["text"], [[text] for _, text in texts]
        found, rows = dict(texts), self.records.rows
        columns = [*self.records.columns, free_column(self.records, "text")]
        return columns, [[*rows[index // self.n], found.get(index, "")] for index in range(len(rows) * self.n)]
