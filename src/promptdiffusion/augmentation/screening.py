"""The floor that a draft must pass to be a row, and what each would add."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from promptdiffusion.augmentation.labels import STEM_LETTERS, Labels, content_words, unit
from promptdiffusion.data.corpus import spread
from promptdiffusion.data.own_table import Label
from promptdiffusion.metrics.classifier import fair_sample, most_features
from promptdiffusion.metrics.overlap import CopyFinder, words

BROKEN, COPY, NEAR_DUPLICATE = "broken", "copies of a row", "near duplicates"
OTHER_LABEL, OFF_SUBJECT, QUOTES_LABEL = "not clearly of their label", "off the subject", "quoting their label"
PERSONAL, ENTITIES = "with a personal detail", "with an entity lost or added"
LEAST_MARGIN = 0.5  # in log odds, of a draft's label over the next
NEAR_SHARE = 0.7  # of the cosine that the table's rows have with their label's centre
MARGIN_WORTH = 0.02  # of the margin, against that cosine
USUAL_QUANTILE, LEAST_REPETITION = 0.9, 0.15
MOST_SURPRISING = 0.98  # the quantile of the table's own rows that a new row may reach
SAMPLE_ROWS, SURPRISE_ROWS = 5000, 100

_GARBLED = re.compile(r"[\x00-\x1f\x7f-\x9f\ufffd]|\b(\w+)[ -]\1s?\b|\]\(|\]\{|__label__| \| ", re.IGNORECASE)
_ABOUT_THE_TASK = re.compile(r"(?i)\b(?:intent|label|class|category) (?:is|of)\b|\bask about\b")


class Verdict(NamedTuple):
    worth: float  # how near the draft lies to its label's centre
    score: float  # the probability of its label


class Screen:
    def __init__(
        self,
        labels: Labels,
        originals: Iterable[str],
        surprise: Callable[[Sequence[str]], list[float]],
        is_personal: Callable[[str], bool],
    ) -> None:
        """No draft may copy one of the labels' rows, or one of `originals`."""
        self.dropped: Counter[str] = Counter()
        self._labels, self._surprise, self._is_personal = labels, surprise, is_personal
        rows = [row.text for own in labels.rows.values() for row in own]
        self._originals, self._admitted, sample = (
            CopyFinder({*originals, *rows}),
            CopyFinder(),
            spread(rows, SAMPLE_ROWS),
        )
        lengths = [len(words(text)) for text in sample] or [6, 20]
        self._lengths = range(max(min(lengths) // 2, min(3, *lengths), 1), 2 * max(lengths) + 1)
        self._repetition = max(float(np.quantile([0, *map(_repetition, sample)], USUAL_QUANTILE)), LEAST_REPETITION)
        self._most_surprise = np.quantile(surprise(spread(rows, SURPRISE_ROWS)), MOST_SURPRISING) if rows else np.inf
        self._centres = {label: unit(centre) for label, centre in labels.centres(labels.embed).items()}
        cosines = [(labels.embed(own) @ self._centres[label]).mean() for label, own in labels.samples.items() if own]
        self._least_cosine = NEAR_SHARE * np.mean(cosines or [NEAR_SHARE])
        self._by_meaning, self._by_spelling = dict[str, Any](), dict[str, Any]()
        for field in sorted({field for label in labels.rows for field, _ in label}):
            known = {label: value for label in labels.rows if (value := dict(label).get(field))}
            if len(set(known.values())) > 1:
                pairs = [(text, value) for label, value in known.items() for text in labels.samples[label]]
                pairs = fair_sample(pairs, SAMPLE_ROWS) if pairs else []
                pairs += 2 * [
                    (labels.meanings[label], value) for label, value in known.items() if labels.meanings[label]
                ]
                pieces = TfidfVectorizer(
                    analyzer="char_wb", ngram_range=(3, 5), sublinear_tf=True, max_features=most_features(len(known))
                )
                self._by_meaning[field] = _fitted(FunctionTransformer(labels.embed), pairs)
                # Labels such as `positive` share no words with their texts, so spelling says too little of them.
                self._by_spelling |= {field: _fitted(pieces, pairs)} if labels.are_spoken else {}

    def fault(self, text: str, label: Label) -> str:
        """What is wrong with the wording; empty if nothing is."""
        checks = {
            BROKEN: self._is_broken,
            QUOTES_LABEL: lambda own: self._quotes(own, label),
            PERSONAL: self._is_personal,
            COPY: self._originals.has,
        }
        return next((fault for fault, has_it in checks.items() if has_it(text)), "")

    def judge(self, drafts: Sequence[str], labels: Sequence[Label]) -> list[Verdict | None]:
        """None for a draft whose meaning is not surely its label's."""
        if not drafts:
            return []
        (margins, scores), (spelt, _) = (_odds(own, drafts, labels) for own in (self._by_meaning, self._by_spelling))
        cosines = (self._labels.embed(drafts) * np.stack([self._centres[label] for label in labels])).sum(1)
        faults = np.select(
            [(margins < LEAST_MARGIN) | (spelt < 0), cosines < self._least_cosine], [OTHER_LABEL, OFF_SUBJECT], ""
        )
        self.dropped.update(filter(None, faults.tolist()))
        worths = cosines + MARGIN_WORTH * np.nan_to_num(margins, posinf=0)
        scores = np.where(np.isinf(margins), cosines, scores)  # with one label, there is no other to mistake it for
        return [
            None if fault else Verdict(float(w), float(s)) for fault, w, s in zip(faults, worths, scores, strict=True)
        ]

    def admit(self, text: str) -> bool:
        """False for a near duplicate of a text that was admitted before."""
        if self._admitted.has(text):
            self.dropped[NEAR_DUPLICATE] += 1
            return False
        self._admitted.add(text)
        return True

    def are_fluent(self, texts: Sequence[str]) -> list[bool]:
        """As fluent as the table's own rows. This costs most, so it is asked only of the drafts that were chosen."""
        passed = [loss <= self._most_surprise for loss in self._surprise(texts)]
        self.dropped.update(BROKEN for own in passed if not own)
        return passed

    def _is_broken(self, text: str) -> bool:
        return (
            len(words(text)) not in self._lengths
            or bool(_GARBLED.search(text))
            or text.count('"') % 2 == 1
            or text.count("(") > text.count(")")
            or _repetition(text) > self._repetition
        )

    def _quotes(self, text: str, label: Label) -> bool:
        """A text may say "a refund". It may not be its label, be headed by it, or spell it as a code."""
        name, said = self._labels.names[label], " ".join(words(text))
        is_code = any(re.search(r"\w_\w|[a-z][A-Z]", value) and value.lower() in text.lower() for _, value in label)
        is_heading = name and any(" ".join(words(part)) == name for part in re.split(r'[.:!?"]| - ', text))
        is_foreign = name and not self._labels.are_spoken and re.search(rf"\b{name}\b", said)
        return bool(is_code or is_heading or is_foreign or _ABOUT_THE_TASK.search(text))


def _fitted(reader: Any, pairs: Sequence[tuple[str, str]]) -> Any:
    classifier = LogisticRegression(C=30, class_weight="balanced", max_iter=300)
    return make_pipeline(reader, classifier).fit(*map(list, zip(*pairs, strict=True)))


def _odds(classifiers: dict[str, Any], texts: Sequence[str], labels: Sequence[Label]) -> tuple[np.ndarray, np.ndarray]:
    """The log odds of each text's label against the likeliest other, and its probability, in their worst column."""
    margins, shares = np.full(len(labels), np.inf), np.ones(len(labels))
    for field, classifier in classifiers.items():
        odds = classifier.predict_log_proba(list(texts))
        is_own = classifier.classes_ == np.array([dict(label).get(field, "") for label in labels])[:, None]
        own = np.where(is_own, odds, 0).sum(1)
        margins = np.minimum(margins, np.where(is_own.any(1), own - np.where(is_own, -np.inf, odds).max(1), np.inf))
        shares = np.minimum(shares, np.exp(own))
    return margins, shares


def _repetition(text: str) -> float:
    """The share of content words that start as an earlier one does. The decoder's usual failure is to circle a word."""
    stems = [word[:STEM_LETTERS] for word in content_words(text)]
    return 1 - len(set(stems)) / len(stems) if stems else 0.0
