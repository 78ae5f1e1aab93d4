"""A user's table before training: what is said of it, and which rows are held out."""

import random
from collections import Counter
from collections.abc import Mapping
from typing import Any

from promptdiffusion.controls.rewrite import MOST_WORDS
from promptdiffusion.data.corpus import LabelledText, spread
from promptdiffusion.data.own_table import SOURCE, Label, OwnTable, Reading, label_of
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.metrics.language import looks_english
from promptdiffusion.progress import notify
from promptdiffusion.request import MAX_VALUE_CHARACTERS
from promptdiffusion.training.long_texts import FittedTexts

FEWEST_TEXTS = 10
OWN_EDIT = "Rewrite it in our own style."  # the instruction that pairs are learned under
VALIDATION_SHARE, VALIDATION_TEXTS = 0.05, (3, 128)
NOT_ENGLISH = "The texts do not look like English, which is all that the model knows; expect nonsense."


def announce(own: OwnTable, fitted: FittedTexts, reading: Reading) -> None:
    labels = ", ".join(repr(own.table.columns[column]) for column in own.label_columns.values())
    inputs = ", ".join(map(repr, reading.input_columns))
    notify(
        f"Read {len(own.table.rows):,} rows: texts from {own.table.columns[own.text_column]!r}, "
        + (f"labels from {labels}." if labels else f"written from {inputs}." if inputs else "no labels.")
    )
    changes = {
        "skipped": sum(map(len, own.skipped.values())) + len(fitted.unfit),
        f"{reading.long_texts} at a sentence end": len(fitted.shortened),
        "with personal details, which are replaced": len(own.private),
    }
    if any(changes.values()):
        notify("Rows " + "; ".join(f"{what}: {n:,}" for what, n in changes.items() if n) + ".")
    if not looks_english([text.text for text in spread(list(own.texts.values()), 2000)]):
        notify(NOT_ENGLISH)


def controls_of(text: LabelledText, *, are_pairs: bool) -> dict[str, Any]:
    """The request that a pair's or a record's text answers."""
    return {"edit": text.record[SOURCE], "prompt": OWN_EDIT} if are_pairs else {"attributes": text.record}


def within_limits(texts: Mapping[int, LabelledText], *, are_pairs: bool) -> dict[int, LabelledText]:
    """Without the rows whose source or values are too long for a request."""
    limit = f"source of over {MOST_WORDS} words" if are_pairs else f"value of over {MAX_VALUE_CHARACTERS} characters"
    kept = {
        row: text
        for row, text in texts.items()
        if all(
            len(own.split()) <= MOST_WORDS if are_pairs else len(own) <= MAX_VALUE_CHARACTERS
            for own in text.record.values()
        )
    }
    if len(kept) < len(texts):
        notify(f"Rows that are skipped for a {limit}: {len(texts) - len(kept):,}.")
    return kept


def split(own: OwnTable, fitted: FittedTexts, seed: int) -> tuple[list[int], list[int]]:
    """Training and held-out texts. Each label's first texts lead, so that no label is lost to a short run."""
    if len(fitted.texts) < FEWEST_TEXTS:
        raise PromptDiffusionError(
            f"{own.table.name} has {len(fitted.texts)} different texts to train on, of up to "
            f"{fitted.limit} tokens; give at least {FEWEST_TEXTS}."
        )
    texts = fitted.texts
    order = list(range(len(texts)))
    random.Random(seed).shuffle(order)
    seen: Counter[Label] = Counter()
    leading: list[list[int]] = [[], [], []]
    for index in order:
        leading[min(seen[label_of(texts[index])], 2)].append(index)
        seen[label_of(texts[index])] += 1
    order = [index for group in leading for index in group]
    fewest, most = VALIDATION_TEXTS
    count = min(max(round(VALIDATION_SHARE * len(order)), fewest), most)
    train, validation = order[:-count], order[-count:]
    known = {attribute for index in train for attribute in texts[index].stated.items()}
    return train + [index for index in validation if not known >= texts[index].stated.items()], validation
