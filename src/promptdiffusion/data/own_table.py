"""A user's table as labelled texts."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from promptdiffusion.data.corpus import LabelledText, squeeze
from promptdiffusion.data.tables.headers import LABEL_WORDS, TEXT_WORDS, Wanted, is_named
from promptdiffusion.data.tables.privacy import redact
from promptdiffusion.data.tables.reading import open_table
from promptdiffusion.data.tables.table import Table, column_key, is_blank
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.request import MAX_VALUE_CHARACTERS

MAX_LABELS = 1000  # in a column
NO_TEXT, REPEATED_HEADER, DUPLICATE = "no text", "a repeated header", "a duplicate of an earlier row"

_WHOLE_NUMBER = re.compile(r"^(-?\d+)\.0+$")  # pandas writes 1.0 for 1 in a column that has gaps

Label = tuple[tuple[str, str], ...]  # a row's value in each of its label columns


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read a table. `None` leaves a column to be found."""

    sheet: str | None = None
    encoding: str | None = None
    text_column: str | None = None
    label_columns: Sequence[str] | None = None
    long_texts: str = "cut"
    redact: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.label_columns, str):
            object.__setattr__(self, "label_columns", [self.label_columns])
        object.__setattr__(self, "long_texts", self.long_texts.lower())
        if self.long_texts not in ("cut", "split"):
            raise PromptDiffusionError(f"Unknown --long-texts {self.long_texts!r}; use cut or split.")


@dataclass
class OwnTable:
    """Rows go by their index in `table`."""

    table: Table
    text_column: int
    label_columns: dict[str, int]  # by field
    texts: dict[int, LabelledText] = field(default_factory=dict)
    skipped: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))  # by reason
    private: list[int] = field(default_factory=list)
    counts: Counter[Label] = field(default_factory=Counter)  # duplicates included
    label_cells: dict[tuple[str, str], Any] = field(default_factory=dict)  # each label as the table has it

    @classmethod
    def read(cls, source: Any, reading: Reading) -> "OwnTable":
        wanted = Wanted(reading.text_column, reading.label_columns or ())
        table = open_table(source, wanted, reading.sheet, reading.encoding)
        if not table.rows:
            raise PromptDiffusionError(f"{table.name} has no rows; give it a header and some texts.")
        text = _find_text(table) if reading.text_column is None else table.column(reading.text_column)
        names = reading.label_columns
        labels = _find_labels(table, text) if names is None else [table.column(name) for name in names]
        if text in labels:
            raise PromptDiffusionError(f"{table.columns[text]!r} is the text column; give --label-column another.")
        own = cls(table, text, {column_key(table.columns[index]).replace(" ", "_"): index for index in labels})
        if len(own.label_columns) < len(set(labels)):
            raise PromptDiffusionError(f"Two label columns of {table.name} differ only in case or spacing; rename one.")
        own._fill(reading.redact)
        if not own.texts:
            raise PromptDiffusionError(f"{table.name} has no text in {table.columns[text]!r}; check --text-column.")
        return own

    def _fill(self, is_redacted: bool) -> None:
        table, header = self.table, [column_key(name) for name in self.table.columns]
        texts = dict(enumerate(table.cells(self.text_column)))
        for row, text in list(texts.items()):
            is_header = len(header) > 1 and all(
                column_key(str(table.rows[row][column])) == header[column]
                for column in (self.text_column, *self.label_columns.values())
            )
            if is_header or not text:
                self.skipped[REPEATED_HEADER if is_header else NO_TEXT].append(row)
                del texts[row]
        labels = {name: self._labels(name, list(texts)) for name in self.label_columns}
        seen: set[tuple[str, Label]] = set()
        shared: dict[Label, dict[str, str]] = {}  # one dict for all rows of a label
        no_record: dict[str, str] = {}
        for row, text in texts.items():
            label = tuple((name, values[row]) for name, values in labels.items() if row in values)
            self.counts[label] += 1
            if (masked := redact(text)) != text:
                self.private.append(row)
                text = masked if is_redacted else text
            if (squeeze(text), label) in seen:
                self.skipped[DUPLICATE].append(row)
            else:
                seen.add((squeeze(text), label))
                self.texts[row] = LabelledText(text, no_record, shared.setdefault(label, dict(label)))

    def _labels(self, name: str, rows: Sequence[int]) -> dict[int, str]:
        """The label of each row that has one, in its commonest spelling."""
        table, column = self.table, self.label_columns[name]
        cells, where = table.cells(column), f"The column {table.columns[column]!r} of {table.name}"
        given = {row: _WHOLE_NUMBER.sub(r"\1", cells[row]) for row in rows if cells[row]}
        spellings: dict[str, str] = {}
        for spelling, _ in Counter(given.values()).most_common():
            spellings.setdefault(label_key(spelling), spelling)
        if len(spellings) > MAX_LABELS or len(spellings) == len(given) > 1:
            raise PromptDiffusionError(
                f"{where} has {len(spellings):,} different labels in {len(given):,} rows; a label column needs labels "
                f"that repeat, and at most {MAX_LABELS:,}. Group them, or check --label-column."
            )
        if not given:
            raise PromptDiffusionError(f"{where} is empty; check --label-column, or add --no-labels.")
        for row, spelling in given.items():
            if len(spelling) > MAX_VALUE_CHARACTERS:
                raise PromptDiffusionError(
                    f"{table.place(row)} has a label of over {MAX_VALUE_CHARACTERS} characters; check --label-column."
                )
            if spellings[label_key(spelling)] == spelling:
                self.label_cells.setdefault((name, spelling), table.rows[row][column])
        return {row: spellings[label_key(spelling)] for row, spelling in given.items()}


def label_of(text: LabelledText) -> Label:
    return tuple(text.stated.items())


def label_name(label: Label) -> str:
    return (label[0][1] if len(label) == 1 else ", ".join(map("=".join, label))) or "(no label)"


def label_key(label: str) -> str:
    return "".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")


def _find_text(table: Table) -> int:
    found = [index for index, name in enumerate(table.columns) if column_key(name) == "text"]
    found = found or [index for index, name in enumerate(table.columns) if is_named(name, TEXT_WORDS)]
    if len(found) != 1:
        raise PromptDiffusionError(
            f"Which column of {table.name} holds the texts? Its columns are {table.listing}. "
            "Name one with --text-column, or add a header if those are not names."
        )
    return found[0]


def _find_labels(table: Table, text: int) -> list[int]:
    others = [
        index
        for index, name in enumerate(table.columns)
        if index != text and name.strip() and not all(is_blank(row[index]) for row in table.rows)
    ]
    found = [index for index in others if column_key(table.columns[index]) == "label"]
    found = found or [index for index in others if is_named(table.columns[index], LABEL_WORDS)]
    if not found and len(others) == 1 and _mostly_repeats([row[others[0]] for row in table.rows]):
        return others
    if others and len(found) != 1:
        raise PromptDiffusionError(
            f"Which columns of {table.name} hold labels? Its columns are {table.listing}. "
            "Name them with --label-column, or add --no-labels."
        )
    return found


def _mostly_repeats(cells: Sequence[Any]) -> bool:
    """As labels do, and ids and dates do not."""
    filled = [str(cell) for cell in cells if not is_blank(cell)]
    return 3 * len(set(filled)) <= 2 * len(filled)
