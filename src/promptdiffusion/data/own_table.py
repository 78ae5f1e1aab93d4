"""A user's table as labelled texts."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from promptdiffusion.data.corpus import LabelledText, squeeze
from promptdiffusion.data.entities import Entity, entities_of, find_spans, list_in
from promptdiffusion.data.privacy import details, redact
from promptdiffusion.data.tables.headers import LABEL_WORDS, TEXT_WORDS, Wanted, is_named
from promptdiffusion.data.tables.reading import open_table
from promptdiffusion.data.tables.records import values_of
from promptdiffusion.data.tables.table import Table, as_cell, column_key, is_blank
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.request import MAX_ATTRIBUTES, MAX_VALUE_CHARACTERS

MAX_LABELS = 1000  # in a column
NO_TEXT, REPEATED_HEADER, DUPLICATE = "no text", "a repeated header", "a duplicate of an earlier row"
NO_INPUT = "nothing to write the text from"
SOURCE = "source"  # the one field of a pair's record
BETWEEN_LABELS = " + "  # several labels of one row are one label, their combination

_WHOLE_NUMBER = re.compile(r"^(-?\d+)\.0+$")  # pandas writes 1.0 for 1 in a column that has gaps
_NO_RECORD: dict[str, str] = {}  # one dict for all rows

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
    keep_names: bool = False
    source_column: str | None = None  # of pairs, whose targets are the texts
    field_columns: Sequence[str] = ()  # of records

    @property
    def input_columns(self) -> Sequence[str]:
        """Those that each text is written from."""
        return [self.source_column] if self.source_column else self.field_columns

    def __post_init__(self) -> None:
        for name in ("label_columns", "field_columns"):
            if isinstance(getattr(self, name), str):
                object.__setattr__(self, name, [getattr(self, name)])
        if self.source_column and self.field_columns:
            raise PromptDiffusionError("A table holds pairs or records; give --source-column or --field-column.")
        if self.input_columns and self.label_columns:
            raise PromptDiffusionError("Pairs and records take no labels; leave out --label-column.")
        if len(self.field_columns) > MAX_ATTRIBUTES:
            raise PromptDiffusionError(f"A record has at most {MAX_ATTRIBUTES} fields; name fewer.")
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
    is_anonymised: bool = False
    span_column: int | None = None
    entities: dict[int, list[Entity]] = field(default_factory=dict)

    @classmethod
    def read(cls, source: Any, reading: Reading) -> "OwnTable":
        wanted = Wanted(reading.text_column, reading.label_columns or reading.input_columns)
        table = open_table(source, wanted, reading.sheet, reading.encoding)
        if not table.rows:
            raise PromptDiffusionError(f"{table.name} has no rows; give it a header and some texts.")
        inputs, spans = [*map(table.column, reading.input_columns)], find_spans(table)
        text = _find_text(table, inputs) if reading.text_column is None else table.column(reading.text_column)
        names = () if inputs else reading.label_columns
        labels = _find_labels(table, (text, spans)) if names is None else [table.column(name) for name in names]
        if text in inputs:
            raise PromptDiffusionError(f"{table.columns[text]!r} holds the texts to learn; name another column too.")
        if text in labels:
            raise PromptDiffusionError(f"{table.columns[text]!r} is the text column; give --label-column another.")
        own = cls(table, text, {column_key(table.columns[index]).replace(" ", "_"): index for index in labels})
        if len(own.label_columns) < len(set(labels)):
            raise PromptDiffusionError(f"Two label columns of {table.name} differ only in case or spacing; rename one.")
        own.span_column = spans
        own._fill(reading, inputs)
        if not own.texts:
            raise PromptDiffusionError(f"{table.name} has no text in {table.columns[text]!r}; check --text-column.")
        return own

    def privacy(self, reading: Reading) -> str:
        """What became of the personal details, for a model's card."""
        if not self.is_anonymised:
            return "E-mail addresses and long numbers were " + ("masked." if reading.redact else "left as they were.")
        names = "" if reading.keep_names else "names, "
        return f"The {names}addresses and personal numbers that were found were replaced."

    def _fill(self, reading: Reading, inputs: Sequence[int]) -> None:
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
        fields = {as_cell(table.name, table.columns[column]): values_of(table, column) for column in inputs}
        fields = {SOURCE: table.cells(inputs[0])} if reading.source_column else fields
        mask = redact if reading.redact else str
        seen: set[tuple[str, Label]] = set()
        shared: dict[Label, dict[str, str]] = {}  # one dict for all rows of a label
        for row, text in texts.items():
            label = tuple((name, values[row]) for name, values in labels.items() if row in values)
            record = {name: values[row] for name, values in fields.items() if values[row]}
            self.counts[label] += 1
            if any(any(details(own)) for own in (text, *record.values())):
                self.private.append(row)
                text, record = mask(text), {name: mask(value) for name, value in record.items()}
            key = (squeeze(text), (*label, *record.items()))
            if key in seen or (inputs and not record):
                self.skipped[DUPLICATE if key in seen else NO_INPUT].append(row)
                continue
            seen.add(key)
            self.texts[row] = LabelledText(text, record or _NO_RECORD, shared.setdefault(label, dict(label)))
            if self.span_column is not None:
                found = entities_of(table, row, self.text_column, self.span_column)
                self.entities[row] = [replace(entity, value=mask(entity.value)) for entity in found]

    def _labels(self, name: str, rows: Sequence[int]) -> dict[int, str]:
        """The label of each row that has one, in its commonest spelling."""
        table, column = self.table, self.label_columns[name]
        where = f"The column {table.columns[column]!r} of {table.name}"
        listed = {row: labels_in(table.rows[row][column], f"{table.place(row)}, column {name!r},") for row in rows}
        given = {row: BETWEEN_LABELS.join(sorted(own, key=label_key)) for row, own in listed.items() if own}
        every, spellings = [one for own in listed.values() for one in own], dict[str, str]()
        for spelling, _ in Counter(given.values()).most_common():
            spellings.setdefault(label_key(spelling), spelling)
        if len(spellings) > MAX_LABELS or len({label_key(one) for one in every}) == len(every) > 1:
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


def labels_in(cell: Any, place: str = "A label") -> list[str]:
    """A cell holds one label, or a list of them."""
    listed = list_in(cell)
    labels = (as_cell(place, one) for one in ([cell] if listed is None else listed))
    return list(dict.fromkeys(_WHOLE_NUMBER.sub(r"\1", label) for label in labels if label))


def label_of(text: LabelledText) -> Label:
    return tuple(text.stated.items())


def label_name(label: Label) -> str:
    return (label[0][1] if len(label) == 1 else ", ".join(map("=".join, label))) or "(no label)"


def label_key(label: str) -> str:
    return "".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")


def _find_text(table: Table, inputs: Sequence[int]) -> int:
    names = {index: name for index, name in enumerate(table.columns) if index not in inputs}
    found = [index for index, name in names.items() if column_key(name) in ("text", "target" if inputs else "text")]
    found = found or [
        index for index, name in names.items() if is_named(name, TEXT_WORDS) or (inputs and len(names) == 1)
    ]
    if len(found) != 1:
        raise PromptDiffusionError(
            f"Which column of {table.name} holds the texts? Its columns are {table.listing}. "
            "Name one with --text-column, or add a header if those are not names."
        )
    return found[0]


def _find_labels(table: Table, taken: Sequence[int | None]) -> list[int]:
    others = [
        index
        for index, name in enumerate(table.columns)
        if index not in taken and name.strip() and not all(is_blank(row[index]) for row in table.rows)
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
