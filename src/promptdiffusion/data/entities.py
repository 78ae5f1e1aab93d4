"""The entities that are marked in a table's texts, such as a date or a product."""

import ast
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from promptdiffusion.data.tables.table import Table, column_key, is_blank
from promptdiffusion.errors import PromptDiffusionError

# What annotation tools call each part of a span.
_STARTS, _ENDS = ("start", "start_offset", "startOffset"), ("end", "end_offset", "endOffset")
_SLOTS, _VALUES = ("entity", "label", "slot", "type", "tag", "labels"), ("text", "value")
_POSITIONAL = ("id", "token_start", "token_end")  # true of one text alone
_COLUMNS = ("entities", "spans", "slots", "ents")


@dataclass(frozen=True)
class Entity:
    slot: str  # with its role, if it has one
    value: str
    is_synonym: bool = False  # its span also says what the value stands for
    span: Any = field(default=None, compare=False)  # as the table has it

    def span_at(self, start: int) -> Any:
        """In the table's own form, for this value at that place of a new text."""
        end = start + len(self.value)
        if not isinstance(self.span, dict):
            return [start, end, *self.span[2:]]
        values = ("text",) if self.is_synonym else _VALUES
        new = dict.fromkeys(_STARTS, start) | dict.fromkeys(_ENDS, end) | dict.fromkeys(values, self.value)
        return {key: new.get(key, own) for key, own in self.span.items() if key not in _POSITIONAL}


def find_spans(table: Table) -> int | None:
    """The column of spans, which is known by what it holds. Doccano calls it `label`."""
    for column, name in enumerate(table.columns):
        cells = (list_in(row[column]) for row in table.rows if not is_blank(row[column]))
        first = next((cell for cell in cells if cell != []), [])
        if parts_of(first[0]) if first else first == [] and column_key(name) in _COLUMNS:
            return column
    return None


def entities_of(table: Table, row: int, text_column: int, column: int) -> list[Entity]:
    text, entities, last = str(table.rows[row][text_column]), [], 0
    spans = [] if is_blank(cell := table.rows[row][column]) else list_in(cell)
    parsed = [(parts, span) for span in spans or () if (parts := parts_of(span))]
    if spans is None or len(parsed) < len(spans):
        raise PromptDiffusionError(f"{table.place(row)} has a span with no start, end or label; give it all three.")
    for (start, end, slot), span in sorted(parsed, key=lambda own: own[0]):
        keys = span if isinstance(span, dict) else {}
        value = " ".join(text[start:end].split())
        if not (last <= start < end <= len(text) and value and keys.get("text", value) in (value, text[start:end])):
            raise PromptDiffusionError(
                f"{table.place(row)} has a span from {start} to {end} that overlaps another or does not fit its text; "
                "mend its offsets, which count characters."
            )
        entities.append(
            Entity(f"{slot} {keys.get('role') or ''}".strip(), value, (keys.get("value") or value) != value, span)
        )
        last = end
    return entities


def list_in(cell: Any) -> Sequence[Any] | None:
    """A cell of delimited text holds its list as JSON or, if pandas wrote it, as Python prints it."""
    for read in (json.loads, ast.literal_eval):
        if isinstance(cell, str) and cell.startswith("[") and cell.endswith("]"):
            with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                cell = read(cell)
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    return cell if isinstance(cell, list | tuple) else None


def parts_of(span: Any) -> tuple[int, int, str] | None:
    """Its start, its end and its slot."""
    if isinstance(span, dict):
        span = [next((span[key] for key in keys if key in span), None) for keys in (_STARTS, _ENDS, _SLOTS)]
    if not (isinstance(span, list | tuple) and len(span) > 2 and type(span[0]) is type(span[1]) is int):
        return None
    slot = span[2][0] if isinstance(span[2], list) and span[2] else span[2]
    return (span[0], span[1], slot) if isinstance(slot, str) else None
