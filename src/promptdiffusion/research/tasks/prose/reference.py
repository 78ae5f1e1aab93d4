"""The human texts that a system's texts are measured against, and the judge of their labels."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from pathlib import Path

from promptdiffusion.data.ag_news import AGNews
from promptdiffusion.data.banking77 import Banking77
from promptdiffusion.data.corpus import LabelledText, distinct, spread
from promptdiffusion.data.imdb import IMDB, MOST_WORDS
from promptdiffusion.data.own_table import label_key
from promptdiffusion.data.tables.reading import read_columns
from promptdiffusion.errors import PromptDiffusionError, closest
from promptdiffusion.metrics.classifier import LabelClassifier
from promptdiffusion.model.outside_models import TextClassifier
from promptdiffusion.research.intervals import percentage
from promptdiffusion.research.samples import TextNames

# Every fourth held-out text of a class has each of these parts, so no text is compared with itself.
SOURCE, HUMAN_ROW, POOL, EXAMPLE = PARTS = range(4)
JUDGED_TEXTS = 1000
FEWEST_TABLE_ROWS = 8  # for each label: half to train the judge, and one for each part


@dataclass(frozen=True)
class Reference:
    name: str
    field: str
    held_out: dict[str, list[str]]  # by label
    training: list[str]  # what a system may have been trained on
    judge_name: str
    judge: Callable[[Sequence[str]], list[str]]
    is_users: bool = False  # then a system may have seen the held-out texts too
    notes: tuple[str, ...] = ()

    def labels(self, outputs: int) -> list[str]:
        """The labels in turn."""
        known = sorted(self.held_out)
        return [known[index % len(known)] for index in range(outputs)]

    def texts(self, part: int, labels: Sequence[str], parts: int = len(PARTS)) -> list[str]:
        """A text of each label. None comes twice until the label's part has run out."""
        turns = {label: cycle(self.part(part, label, parts)) for label in set(labels)}
        return [next(turns[label]) for label in labels]

    def part(self, part: int, label: str, parts: int = len(PARTS)) -> list[str]:
        return self.held_out[label][part::parts] or self.held_out[label]

    def spelling(self, label: str, place: str) -> str:
        known = self._spellings.get(label_key(label))
        if known is None:
            raise PromptDiffusionError(
                f"{place}: {self.name} has no label {label[:50]!r}; the closest are {closest(label, self.held_out)}."
            )
        return known

    @cached_property
    def names(self) -> TextNames:
        return TextNames(self.name, [text for own in self.held_out.values() for text in own])

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {label_key(label): label for label in self.held_out}

    @cached_property
    def judge_description(self) -> str:
        texts, labels = zip(
            *spread([(t, label) for label, own in self.held_out.items() for t in own], JUDGED_TEXTS), strict=True
        )
        right = percentage([found == label for found, label in zip(self.judge(texts), labels, strict=True)])
        return f"{self.judge_name}, itself right on {right.value:.1f} % of {len(texts):,} held-out human texts"


def of_corpus(corpus: IMDB | AGNews | Banking77, split: str, sentiment: TextClassifier) -> Reference:
    rows = [row for row in getattr(corpus, split) if len(row.text.split()) <= MOST_WORDS]
    if not rows:
        raise PromptDiffusionError(
            f"The {split} split of {corpus.name} has no usable text; use the corpus's own files."
        )
    judge = (
        (sentiment.name, sentiment.predict) if isinstance(corpus, IMDB) else _trained(corpus.judge_rows, corpus.field)
    )
    training = [] if isinstance(corpus, Banking77) else [row.text for row in corpus.train]
    notes = (corpus.extent,) if isinstance(corpus, AGNews) else ()
    return Reference(corpus.name, corpus.field, _by_label(rows, corpus.field), training, *judge, notes=notes)


def of_table(path: Path, text_column: str, label_column: str) -> Reference:
    """Half of each label's rows train the judge. The other half are the human texts."""
    spellings: dict[str, str] = {}
    rows = [
        LabelledText(text, {}, {label_column: spellings.setdefault(label_key(label), label)})
        for _, (text, label) in read_columns(path, (text_column, label_column))
        if text and label
    ]
    rows = distinct(rows)
    sizes = Counter(row.stated[label_column] for row in rows)
    if len(sizes) < 2:
        raise PromptDiffusionError(f"{path} has fewer than two labels in {label_column!r}; check --label-column.")
    rarest, size = sizes.most_common()[-1]
    if size < FEWEST_TABLE_ROWS:
        raise PromptDiffusionError(
            f"{path} has {size} different texts labelled {rarest[:50]!r}; give each label at least {FEWEST_TABLE_ROWS}."
        )
    rows.sort(key=lambda row: row.stated[label_column])
    judge = _trained(rows[::2], label_column)
    training = [row.text for row in rows[::2]]
    return Reference(path.name, label_column, _by_label(rows[1::2], label_column), training, *judge, is_users=True)


def _trained(rows: Sequence[LabelledText], field: str) -> tuple[str, Callable[[Sequence[str]], list[str]]]:
    classifier = LabelClassifier([row.text for row in rows], [row.stated[field] for row in rows])
    return f"TF-IDF with logistic regression, trained on {len(rows):,} other rows", classifier.predict


def _by_label(rows: Sequence[LabelledText], field: str) -> dict[str, list[str]]:
    texts = defaultdict(list)
    for row in rows:
        texts[row.stated[field]].append(row.text)
    return dict(sorted(texts.items()))
