"""Which drafts are fit to be rows, and what each would add."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.linear_model import LogisticRegression

from promptdiffusion.data.corpus import LabelledText, spread
from promptdiffusion.data.own_table import Label
from promptdiffusion.metrics.classifier import fair_sample, word_classifier
from promptdiffusion.metrics.overlap import CopyFinder, words
from promptdiffusion.model.outside_models import SentenceEmbedder

BROKEN, COPY, NEAR_DUPLICATE, OTHER_LABEL = "broken", "copies of a row", "near duplicates", "given to another label"
SURE = 2.0  # log odds past which a surer label adds nothing to a draft's worth
NOVELTY, FLUENCY = 0.5, 0.7  # the weights of its other parts
STEM_LETTERS = 5
USUAL_QUANTILE, LEAST_REPETITION = 0.9, 0.15

_GARBLED = re.compile(r"[\x00-\x1f\x7f-\x9f\ufffd]|\b(\w+) \1\b", re.IGNORECASE)


class Screen:
    def __init__(
        self,
        rows: Sequence[LabelledText],
        originals: Iterable[str],
        embedder: SentenceEmbedder,
        surprise: Callable[[Sequence[str]], list[float]],
        novelty: float = NOVELTY,
    ) -> None:
        """It learns the labels from `rows`. No draft may copy one of them, or one of `originals`."""
        self.dropped: Counter[str] = Counter()
        self._embedder, self._surprise, self._novelty = embedder, surprise, novelty
        self._originals, self._admitted = CopyFinder({*originals, *(row.text for row in rows)}), CopyFinder()
        sample = [row.text for row in spread(rows, 5000)]
        lengths = [len(words(text)) for text in sample]
        self._lengths = range(max(min(lengths) // 2, 1), 2 * max(lengths) + 1)
        self._repetition = max(float(np.quantile([*map(_repetition, sample)], USUAL_QUANTILE)), LEAST_REPETITION)
        self._by_meaning, self._by_words = {}, {}
        for field in sorted({field for row in rows for field in row.stated}):
            pairs = fair_sample([(row.text, row.stated[field]) for row in rows if field in row.stated])
            names = sorted({label for _, label in pairs})
            if len(names) > 1:
                self._by_words[field] = word_classifier(len(names)).fit(*zip(*pairs, strict=True))
                # A label's name, where it is words, says as much as one more row.
                texts, labels = zip(*pairs, *((in_words(name), name) for name in names if in_words(name)), strict=True)
                classifier = LogisticRegression(C=30, class_weight="balanced", max_iter=300)
                self._by_meaning[field] = classifier.fit(self._embed(texts), labels)

    def worth(self, drafts: Sequence[str], labels: Sequence[Label]) -> list[float | None]:
        """None for a draft that is dropped. The best are fluent, and mean their label in words that are new to it."""
        faults = [BROKEN if self._is_broken(text) else COPY if self._originals.has(text) else "" for text in drafts]
        meant = _margins(self._by_meaning, self._embed(drafts), labels)
        faults = [fault or (OTHER_LABEL if margin < 0 else "") for fault, margin in zip(faults, meant, strict=True)]
        self.dropped.update(filter(None, faults))
        worths = np.minimum(meant, SURE) - self._novelty * _margins(self._by_words, drafts, labels)
        kept = [index for index, fault in enumerate(faults) if not fault]
        worths[kept] -= FLUENCY * np.array(self._surprise([drafts[index] for index in kept]))
        return [None if fault else float(worth) for fault, worth in zip(faults, worths, strict=True)]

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

    def _embed(self, texts: Sequence[str]) -> np.ndarray:
        features = self._embedder.embed(texts).numpy()
        self._embedder.forget()
        return features


def in_words(label: str) -> str:
    """`card_arrival` and `cardArrival` as "card arrival". Empty for a number or a code."""
    found = words(re.sub("(?<=[a-z])(?=[A-Z])", " ", label))
    return " ".join(found) if any(len(word) > 2 and word.isalpha() for word in found) else ""


def _margins(classifiers: Mapping[str, Any], inputs: Any, labels: Sequence[Label]) -> np.ndarray:
    """The log odds of each input's label against the likeliest other, in the column where they are lowest."""
    margins = np.full(len(labels), np.inf)
    for field, classifier in classifiers.items():
        odds = classifier.predict_log_proba(inputs)
        is_own = classifier.classes_ == np.array([dict(label).get(field, "") for label in labels])[:, None]
        margin = np.where(is_own, odds, 0).sum(1) - np.where(is_own, -np.inf, odds).max(1)
        margins = np.minimum(margins, np.where(is_own.any(1), margin, np.inf))
    return np.nan_to_num(margins, posinf=0)


def _repetition(text: str) -> float:
    """The share of content words that start as an earlier one does. The decoder's usual failure is to circle a word."""
    stems = [word[:STEM_LETTERS] for word in words(text) if len(word) > 2 and word not in ENGLISH_STOP_WORDS]
    return 1 - len(set(stems)) / len(stems) if stems else 0.0
