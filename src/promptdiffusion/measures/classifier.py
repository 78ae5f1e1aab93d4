"""A label classifier that trains in seconds: TF-IDF of words and word pairs, and logistic regression."""

from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

MAX_FEATURES = 50_000


class LabelClassifier:
    def __init__(self, texts: Sequence[str], labels: Sequence[str], inverse_penalty: float = 10.0) -> None:
        """A lower `inverse_penalty` leans less on rare words, such as names."""
        self._pipeline = make_pipeline(
            TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, max_features=MAX_FEATURES, token_pattern=r"\w+"),
            LogisticRegression(C=inverse_penalty, max_iter=300),
        ).fit(texts, labels)

    def predict(self, texts: Sequence[str]) -> list[str]:
        return self._pipeline.predict(texts).tolist()

    def confidence(self, texts: Sequence[str], labels: Sequence[str]) -> np.ndarray:
        """The probability of each text's given label."""
        columns = np.searchsorted(self._pipeline.classes_, labels)
        return self._pipeline.predict_proba(texts)[np.arange(len(texts)), columns]
