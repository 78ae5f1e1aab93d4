"""Whether the new rows help a classifier, on rows that had no part in making them."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import f1_score

from promptdiffusion.data.corpus import LabelledText, squeeze
from promptdiffusion.data.own_table import OwnTable, Reading, label_key, label_of
from promptdiffusion.data.tables.reading import is_workbook
from promptdiffusion.data.tables.table import column_key
from promptdiffusion.data.tables.writing import MARK
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.metrics.classifier import word_vectorizer
from promptdiffusion.progress import notify

SEEDS = range(5)
PENALTY = 3e-5  # on the mean loss, so that repeating the rows does not weaken it


def hold_out(own: OwnTable, share: float, seed: int) -> tuple[OwnTable, list[LabelledText]]:
    """The table without that share of each label's texts, and those texts. A label always keeps one."""
    marks = [index for index, name in enumerate(own.table.columns) if column_key(name) == MARK]
    if any(str(row[index]).lower() == "true" for index in marks for row in own.table.rows):
        raise PromptDiffusionError(f"{own.table.name} has generated rows, which are no test; use the original table.")
    by_label = defaultdict(list)
    for text in own.texts.values():
        by_label[label_of(text)].append(squeeze(text.text))
    rng = random.Random(seed)
    held = {
        key
        for label, keys in by_label.items()
        if label
        for key in rng.sample(keys, min(round(share * len(keys)), len(keys) - 1))
    }
    kept = {row: text for row, text in own.texts.items() if squeeze(text.text) not in held}
    return replace(own, texts=kept), [text for row, text in own.texts.items() if row not in kept]


def read_test(source: Any, own: OwnTable, reading: Reading) -> list[LabelledText]:
    """The rows of another table with the same columns, in this table's spelling of the labels."""
    columns = own.table.columns
    same_columns = replace(
        reading,
        sheet=reading.sheet if isinstance(source, str | Path) and is_workbook(Path(source)) else None,
        text_column=columns[own.text_column],
        label_columns=[columns[column] for column in own.label_columns.values()],
    )
    texts = OwnTable.read(source, same_columns).texts.values()
    seen = {squeeze(text.text) for text in own.texts.values()}
    spellings = {(field, label_key(value)): value for field, value in own.label_cells}
    test = [
        replace(text, stated={f: spellings.get((f, label_key(value)), value) for f, value in text.stated.items()})
        for text in texts
        if squeeze(text.text) not in seen
    ]
    if len(test) < len(texts):
        notify(f"Test rows that are also in {own.table.name}, and so left out: {len(texts) - len(test):,}.")
    return test


def check_measurable(train: Sequence[LabelledText], test: Sequence[LabelledText], fields: Sequence[str]) -> None:
    for field in fields:
        known = set(_columns(train, field)[1])
        if len(known) < 2:
            raise PromptDiffusionError(f"A classifier needs two labels in {field}; leave out --test and --holdout.")
        if not known & set(_columns(test, field)[1]):
            raise PromptDiffusionError(
                f"No row is left to test on whose {field} the table also has; "
                "give --test other rows with the same labels, or a larger --holdout."
            )


@dataclass(frozen=True)
class Gain:
    """Scores in %, one for each seed."""

    field: str
    test_rows: int
    accuracy_before: list[float]
    accuracy_after: list[float]
    macro_f1_before: list[float]
    macro_f1_after: list[float]
    margin: float  # half the 95 % interval of the change in accuracy, from the draw of test rows

    @classmethod
    def measure(
        cls, field: str, train: Sequence[LabelledText], new: Sequence[LabelledText], test: Sequence[LabelledText]
    ) -> "Gain":
        texts, labels = _columns(test, field)
        guesses = [_guesses(*_columns(rows, field), texts) for rows in (train, [*train, *new])]
        before, after = (100.0 * (each == labels) for each in guesses)
        f1s = [[100 * float(f1_score(labels, row, average="macro")) for row in each] for each in guesses]
        margin = 1.96 * float((after - before).mean(0).std()) / len(labels) ** 0.5
        return cls(field, len(labels), before.mean(1).tolist(), after.mean(1).tolist(), f1s[0], f1s[1], margin)

    def lines(self) -> Iterator[str]:
        yield (
            f"TF-IDF with logistic regression for {self.field}, on {self.test_rows:,} test rows "
            f"(mean ± deviation over {len(self.accuracy_before)} seeds):"
        )
        changes = {}
        for name, before, after in (
            ("accuracy", self.accuracy_before, self.accuracy_after),
            ("macro-F1", self.macro_f1_before, self.macro_f1_after),
        ):
            changes[name] = round(float(np.mean(after) - np.mean(before)), 1) + 0.0  # not -0.0
            yield f"  {name}  before {_spread(before)}   after {_spread(after)}   change {changes[name]:+.1f}"
        chance = f"within chance, which is ±{self.margin:.1f} of accuracy on this many test rows"
        is_unsure = abs(changes["accuracy"]) <= self.margin
        if harmed := [name for name, change in changes.items() if change < 0]:
            advice = f"That is {chance}." if is_unsure else "Prefer the original rows, or add fewer."
            yield f"Augmenting did harm on these rows: {' and '.join(harmed)} fell. {advice}"
        elif is_unsure:
            yield f"The change is {chance}."


def _columns(texts: Sequence[LabelledText], field: str) -> tuple[list[str], list[str]]:
    labelled = [text for text in texts if field in text.stated]
    return [text.text for text in labelled], [text.stated[field] for text in labelled]


def _guesses(texts: Sequence[str], labels: Sequence[str], test: Sequence[str]) -> np.ndarray:
    """`[seeds, test rows]`"""
    vectorizer = word_vectorizer(len(set(labels)))
    features, tested = vectorizer.fit_transform(texts), vectorizer.transform(test)
    classifiers = (SGDClassifier("log_loss", alpha=PENALTY, random_state=seed) for seed in SEEDS)
    return np.stack([classifier.fit(features, labels).predict(tested) for classifier in classifiers])


def _spread(scores: Sequence[float]) -> str:
    return f"{np.mean(scores):.1f} ± {np.std(scores):.1f}"
