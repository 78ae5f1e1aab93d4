"""Which drafts are fit to be rows, and how surely each has its label."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.linear_model import LogisticRegression

from promptdiffusion.data.corpus import LabelledText, spread
from promptdiffusion.data.own_table import Label
from promptdiffusion.measures.classifier import fair_sample
from promptdiffusion.measures.overlap import CopyFinder, words
from promptdiffusion.models.outside_models import SentenceEmbedder

BROKEN, COPY, NEAR_DUPLICATE, OTHER_LABEL = "broken", "copies of a row", "near duplicates", "given to another label"
INVERSE_PENALTY = 30.0
STEM_LETTERS = 5
USUAL_QUANTILE, LEAST_REPETITION = 0.9, 0.15

_GARBLED = re.compile(r"[\x00-\x1f\x7f-\x9f\ufffd]|\b(\w+) \1\b", re.IGNORECASE)


@dataclass(frozen=True)
class Candidate:
    text: str
    margin: float  # the log odds of its label against the likeliest other, in the column where they are lowest


class Screen:
    def __init__(self, rows: Sequence[LabelledText], originals: Iterable[str], embedder: SentenceEmbedder) -> None:
        """It learns the labels from `rows`. No draft may copy one of them, or one of `originals`."""
        self.dropped: Counter[str] = Counter()
        self._embedder = embedder
        self._originals, self._admitted = CopyFinder({*originals, *(row.text for row in rows)}), CopyFinder()
        sample = [row.text for row in spread(rows, 5000)]
        lengths = [len(words(text)) for text in sample]
        self._lengths = range(max(min(lengths) // 2, 1), 2 * max(lengths) + 1)
        self._repetition = max(float(np.quantile([*map(_repetition, sample)], USUAL_QUANTILE)), LEAST_REPETITION)
        self._classifiers = {}
        for field in sorted({field for row in rows for field in row.stated}):
            pairs = fair_sample([(row.text, row.stated[field]) for row in rows if field in row.stated])
            names = sorted({label for _, label in pairs})
            if len(names) > 1:
                # A label's name, where it is words, says as much as one more row.
                pairs += [(" ".join(words(name)), name) for name in names if re.search(r"[^\W\d_]{3}", name)]
                texts, labels = zip(*pairs, strict=True)
                classifier = LogisticRegression(C=INVERSE_PENALTY, class_weight="balanced", max_iter=300)
                self._classifiers[field] = classifier.fit(self._embed(texts), labels)

    def check(self, drafts: Sequence[str], labels: Sequence[Label]) -> list[Candidate | None]:
        faults = [BROKEN if self._is_broken(text) else COPY if self._originals.has(text) else "" for text in drafts]
        sound = [index for index, fault in enumerate(faults) if not fault]
        margins = self._margins([drafts[index] for index in sound], [dict(labels[index]) for index in sound])
        passed = {i: Candidate(drafts[i], margin) for i, margin in zip(sound, margins, strict=True) if margin > 0}
        self.dropped.update(fault or OTHER_LABEL for index, fault in enumerate(faults) if index not in passed)
        return [passed.get(index) for index in range(len(drafts))]

    def admit(self, text: str) -> bool:
        """False for a near duplicate of a text that was admitted before."""
        if self._admitted.has(text):
            self.dropped[NEAR_DUPLICATE] += 1
            return False
        self._admitted.add(text)
        return True

    def _is_broken(self, text: str) -> bool:
        return (
            len(words(text)) not in self._lengths
            or bool(_GARBLED.search(text))
            or text.count('"') % 2 == 1
            or text.count("(") > text.count(")")
            or _repetition(text) > self._repetition
        )

    def _margins(self, texts: Sequence[str], labels: Sequence[dict[str, str]]) -> list[float]:
        margins = np.full(len(texts), np.inf)
        features = self._embed(texts) if texts and self._classifiers else None
        for field, classifier in self._classifiers.items() if texts else ():
            odds = classifier.predict_log_proba(features)
            is_own = classifier.classes_ == np.array([label.get(field, "") for label in labels])[:, None]
            margin = np.where(is_own, odds, 0).sum(1) - np.where(is_own, -np.inf, odds).max(1)
            margins = np.minimum(margins, np.where(is_own.any(1), margin, np.inf))
        return margins.tolist()

    def _embed(self, texts: Sequence[str]) -> np.ndarray:
        features = self._embedder.embed(texts).numpy()
        self._embedder.forget()
        return features


def content_words(text: str) -> list[str]:
    return [word for word in words(text) if len(word) > 2 and word not in ENGLISH_STOP_WORDS]


def _repetition(text: str) -> float:
    """The share of content words that start as an earlier one does. The decoder's usual failure is to circle a word."""
    stems = [word[:STEM_LETTERS] for word in content_words(text)]
    return 1 - len(set(stems)) / len(stems) if stems else 0.0
