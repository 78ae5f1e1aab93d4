"""Whether the new rows help a classifier, on rows that had no part in making them."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import f1_score

from promptdiffusion.augmentation.labels import Embed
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

Rows = Sequence[LabelledText]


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
class Scores:
    """One classifier's, in %, with one for each seed that it is fitted from."""

    accuracy_before: list[float]
    accuracy_duplicated: list[float]  # with copies of the rows in place of the new ones
    accuracy_after: list[float]
    macro_f1_before: list[float]
    macro_f1_duplicated: list[float]
    macro_f1_after: list[float]
    margin: float  # half the 95 % interval of `change`, from the draw of test rows

    @property
    def change(self) -> float:
        """In accuracy, over the better of the original and the duplicated rows."""
        return float(
            np.mean(self.accuracy_after) - max(np.mean(self.accuracy_before), np.mean(self.accuracy_duplicated))
        )

    @property
    def advice(self) -> str:
        if self.change > self.margin:
            return "use the grown table"
        if self.change < -self.margin:
            return "the new rows did harm, so keep the original table"
        return (
            f"the change is within chance, so {'keep the original table' if self.change <= 0 else 'test on more rows'}"
        )


@dataclass(frozen=True)
class Gain(Scores):
    """The scores of TF-IDF, and beside them those of the sentence `encoder`."""

    field: str
    test_rows: int
    encoder: Scores

    @classmethod
    def measure(cls, field: str, train: Rows, new: Rows, test: Rows, embed: Embed) -> "Gain":
        texts, labels = _columns(test, field)
        tables = [_columns([*train, *more], field) for more in ([], _copies(train, new), new)]
        by_words = _scores([_by_words(*table, texts) for table in tables], labels)
        by_meaning = _scores([_by_meaning(*table, texts, embed) for table in tables], labels)
        return cls(**vars(by_words), field=field, test_rows=len(labels), encoder=by_meaning)

    def lines(self) -> Iterator[str]:
        yield f"Accuracy (macro-F1) for {self.field}, on {self.test_rows:,} test rows:"
        yield f"  {'':18}{'original':14}{'duplicated':14}{'grown':14}change, with its 95 % interval"
        classifiers = {"TF-IDF": self, "Sentence encoder": self.encoder}
        for name, own in classifiers.items():
            pairs = (
                [np.mean(getattr(own, f"{measure}_{table}")) for measure in ("accuracy", "macro_f1")]
                for table in ("before", "duplicated", "after")
            )
            cells = "".join(f"{accuracy:.1f} ({f1:.1f})".ljust(14) for accuracy, f1 in pairs)
            yield f"  {name:18}{cells}{round(own.change, 1) + 0.0:+.1f} ± {own.margin:.1f}"
        yield from (f"{name}: {own.advice}." for name, own in classifiers.items())


def _columns(texts: Rows, field: str) -> tuple[list[str], list[str]]:
    labelled = [text for text in texts if field in text.stated]
    return [text.text for text in labelled], [text.stated[field] for text in labelled]


def _copies(train: Rows, new: Rows) -> list[LabelledText]:
    """As many of each label as there are new rows, since more weight on a label can be all that those add."""
    by_label = defaultdict(list)
    for text in train:
        by_label[label_of(text)].append(text)
    return [
        row for label, count in Counter(map(label_of, new)).items() for row in islice(cycle(by_label[label]), count)
    ]


def _by_words(texts: Sequence[str], labels: Sequence[str], test: Sequence[str]) -> np.ndarray:
    """`[seeds, test rows]`"""
    vectorizer = word_vectorizer(len(set(labels)))
    features, tested = vectorizer.fit_transform(texts), vectorizer.transform(test)
    classifiers = (SGDClassifier("log_loss", alpha=PENALTY, random_state=seed) for seed in SEEDS)
    return np.stack([classifier.fit(features, labels).predict(tested) for classifier in classifiers])


def _by_meaning(texts: Sequence[str], labels: Sequence[str], test: Sequence[str], embed: Embed) -> np.ndarray:
    return LogisticRegression(C=10, max_iter=500).fit(embed(texts), labels).predict(embed(test))[None]


def _scores(guesses: Sequence[np.ndarray], labels: Sequence[str]) -> Scores:
    """From the guesses after training on the original, the duplicated and the grown table."""
    right = [100.0 * (each == labels) for each in guesses]
    before, duplicated, after = (each.mean(1).tolist() for each in right)
    f1s = [[100 * float(f1_score(labels, row, average="macro")) for row in each] for each in guesses]
    differences = right[2].mean(0) - max(right[:2], key=lambda each: each.mean()).mean(0)
    margin = 1.96 * float(differences.std()) / len(labels) ** 0.5
    return Scores(before, duplicated, after, f1s[0], f1s[1], f1s[2], margin)
