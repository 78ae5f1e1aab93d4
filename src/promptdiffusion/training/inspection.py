"""What a table holds."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from promptdiffusion.data.corpus import spread, squeeze
from promptdiffusion.data.own_table import OwnTable, Reading, label_name
from promptdiffusion.metrics.language import looks_english
from promptdiffusion.training.long_texts import FittedTexts
from promptdiffusion.training.table import NOT_ENGLISH

LISTED_ROWS = 10
FEW_ROWS = 5


def describe(own: OwnTable, fitted: FittedTexts, reading: Reading) -> Iterator[str]:
    table, limit = own.table, fitted.limit
    yield f"{table.name}: {table.kind}"
    yield f"Rows: {len(table.rows):,}"
    yield f"Columns: {table.listing}"
    yield f"Text column: {table.columns[own.text_column]!r}"
    for field, column in own.label_columns.items():
        counts: dict[str, int] = defaultdict(int)
        for label, count in own.counts.items():
            counts[label_name(tuple(pair for pair in label if pair[0] == field))] += count
        yield f"\nLabel column {table.columns[column]!r}, which --set calls {field}"
        for name, count in sorted(counts.items(), key=lambda item: (-item[1], item[0].casefold())):
            yield f"  {count:>7,}  {name}" + "  (few)" * (count < FEW_ROWS and name != label_name(()))
    if not own.label_columns:
        yield "No label column"
    if slots := Counter(entity.slot for own_entities in own.entities.values() for entity in own_entities):
        yield "\nEntities: " + ", ".join(f"{slot} ({count:,})" for slot, count in slots.most_common())
    words = [len(text.text.split()) for text in own.texts.values()]
    yield f"\nWords in a text: {min(words):,} to {max(words):,}, median {np.median(words):g}"
    by_text = defaultdict(list)
    for row, text in own.texts.items():
        by_text[squeeze(text.text)].append(row)
    findings = {f"Skipped, {reason}": rows for reason, rows in own.skipped.items()} | {
        f"Skipped, no sentence of {limit} tokens or fewer": fitted.unfit,
        f"Over {limit} tokens, so {reading.long_texts} at sentence ends": fitted.shortened,
        "Kept, one text under different labels": sorted(r for rows in by_text.values() if rows[1:] for r in rows),
        "Addresses or personal numbers, which will be replaced": own.private,
    }
    yield from (f"{what}: {_listed(rows, own)}" for what, rows in findings.items() if rows)
    if not any(findings.values()):
        yield "No duplicates, nothing to cut or skip, and no addresses or personal numbers"
    if not looks_english([text.text for text in spread(list(own.texts.values()), 2000)]):
        yield NOT_ENGLISH


def _listed(rows: Sequence[int], own: OwnTable) -> str:
    numbers = [str(own.table.numbers[row]) for row in rows[:LISTED_ROWS]] + ["..."] * (len(rows) > LISTED_ROWS)
    return f"{len(rows):,} ({own.table.unit}{'s' * (len(rows) > 1)} {', '.join(numbers)})"
