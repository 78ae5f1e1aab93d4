"""Labels that the user names or describes, beside those of a table or with no table at all."""

from collections.abc import Iterable, Mapping

from promptdiffusion.augmentation.labels import in_words
from promptdiffusion.data.own_table import Label, OwnTable, label_key
from promptdiffusion.data.tables.table import Table, as_cell
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.request import MAX_VALUE_CHARACTERS

Described = Mapping[str, str | None] | Iterable[str]  # names, with or without descriptions


def empty_table() -> OwnTable:
    return OwnTable(Table("The table", "no table", ["text", "label"], [], []), 0, {"label": 1})


def add_labels(own: OwnTable, given: Described) -> dict[Label, str]:
    """Each label's description. Those that the table lacks are added to it, with no rows."""
    pairs = given if isinstance(given, Mapping) else dict.fromkeys([given] if isinstance(given, str) else given)
    if pairs and len(own.label_columns) != 1:
        raise PromptDiffusionError("--label needs a table with one label column; name it with --label-column.")
    known = {label_key(value): (field, value) for field, value in own.label_cells}
    has_lists, described = any(isinstance(cell, list) for cell in own.label_cells.values()), dict[Label, str]()
    for name, description in (
        (as_cell("A label", name), as_cell("A description", text)) for name, text in pairs.items()
    ):
        if not name or max(len(name), len(description)) > MAX_VALUE_CHARACTERS:
            raise PromptDiffusionError(f"Give each --label a name, and at most {MAX_VALUE_CHARACTERS} characters.")
        pair = known.setdefault(label_key(name), (next(iter(own.label_columns)), name))
        if pair not in own.label_cells and not (in_words(name) or in_words(description)):
            raise PromptDiffusionError(
                f'The label {name!r} has no rows and no words; write --label "{name}=what it means".'
            )
        own.label_cells.setdefault(pair, [name] if has_lists else name)
        own.counts[(pair,)] += 0
        described[(pair,)] = description
    return described
