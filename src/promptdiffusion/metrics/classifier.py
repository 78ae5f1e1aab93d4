"""Label classifiers that train in seconds: TF-IDF with logistic regression."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

MAX_FEATURES, MAX_WEIGHTS = 50_000, 4_000_000
MAX_ROWS = 20_000


class LabelClassifier:
    def __init__(self, texts: Sequence[str], labels: Sequence[str], inverse_penalty: float = 10.0) -> None:
        """A lower `inverse_penalty` leans less on rare words, such as names."""
        features = most_features(len(set(labels)))
        self._pipeline = make_pipeline(
            TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, max_features=features, token_pattern=r"\w+"),
            LogisticRegression(C=inverse_penalty, max_iter=300),
        ).fit(texts, labels)

    def predict(self, texts: Sequence[str]) -> list[str]:
        return self._pipeline.predict(texts).tolist()

    def confidence(self, texts: Sequence[str], labels: Sequence[str]) -> np.ndarray:
        """The probability of each text's given label."""
        columns = np.searchsorted(self._pipeline.classes_, labels)
        return self._pipeline.predict_proba(texts)[np.arange(len(texts)), columns]


def word_vectorizer(labels: int) -> TfidfVectorizer:
    """Single words, which beat word pairs when rows are few. The classifier's size is kept in bounds."""
    return TfidfVectorizer(sublinear_tf=True, max_features=most_features(labels), token_pattern=r"\w+|\S")


def most_features(labels: int) -> int:
    return min(MAX_FEATURES, MAX_WEIGHTS // labels)


def fair_sample(pairs: Sequence[tuple[str, str]], most: int = MAX_ROWS) -> list[tuple[str, str]]:
    """Up to about `most` texts with their labels. Only the labels that have more than their share lose any."""
    groups = defaultdict(list)
    for pair in pairs:
        groups[pair[1]].append(pair)
    share = max(most // len(groups), 2) if len(pairs) > most else most
    return [pair for own in groups.values() for pair in own[:: -(-len(own) // share)]]
