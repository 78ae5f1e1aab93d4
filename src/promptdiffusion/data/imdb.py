"""Passages of IMDB's film reviews (Maas et al. 2011) that carry their review's sentiment."""

import html
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from promptdiffusion.data.corpus import LabelledText, corpus_file, distinct, percentile, read_classed_parquet
from promptdiffusion.data.downloads import hub_file
from promptdiffusion.metrics.classifier import LabelClassifier
from promptdiffusion.metrics.sentences import is_whole, split_sentences

FEWEST_WORDS, MOST_WORDS = 8, 72
KEPT_SHARE = 0.6  # of the reviews; the rest have no passage that shows their sentiment clearly
HELD_OUT_PERCENT = 20  # of the test file, for each of dev and test
_PARAGRAPH_BREAK = re.compile(r"<br\s*/?>", re.IGNORECASE)
_UNTIDY = re.compile(r"[\x80-\x9f<>*_]|\.\.|[!?]{3}|[a-z][.,!?][A-Za-z]{2}| [.,]|\bi\b")


class IMDB:
    """The corpus from a folder or, with none given, from the Hugging Face hub."""

    name, domain, field, classes = "imdb", "movies", "sentiment", ("negative", "positive")
    credit = (
        "IMDB: film reviews, with the sentiment of their authors' own ratings, collected by Maas et al. (2011). "
        "Which passage of a review carries that sentiment is model-labelled."
    )

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder

    @cached_property
    def train(self) -> list[LabelledText]:
        return distinct(self._passages(self._training_reviews))

    @cached_property
    def dev(self) -> list[LabelledText]:
        return self._held_out(range(HELD_OUT_PERCENT))

    @cached_property
    def test(self) -> list[LabelledText]:
        return self._held_out(range(HELD_OUT_PERCENT, 2 * HELD_OUT_PERCENT))

    def _held_out(self, percentiles: range) -> list[LabelledText]:
        reviews = [review for review in self._reviews("test") if percentile(review[0]) in percentiles]
        return distinct(self._passages(reviews), without=self.train)

    def _reviews(self, split: str) -> list[tuple[str, str]]:
        if self._folder is None:
            path = hub_file("stanfordnlp/imdb", f"plain_text/{split}-00000-of-00001.parquet")
        else:
            path = corpus_file(self._folder, self.name, f"{split}.parquet")
        return read_classed_parquet(path, self.classes)

    @cached_property
    def _training_reviews(self) -> list[tuple[str, str]]:
        return self._reviews("train")

    @cached_property
    def _chooser(self) -> LabelClassifier:
        """Not the judge, which would then be marking its own choices."""
        texts, labels = zip(*self._training_reviews, strict=True)
        return LabelClassifier(texts, labels, inverse_penalty=1.0)

    def _passages(self, reviews: list[tuple[str, str]]) -> Iterator[LabelledText]:
        """The passage of each review that the chooser is surest of."""
        candidates = [(text, label, row) for row, (review, label) in enumerate(reviews) for text in passages(review)]
        if not candidates:
            return
        texts, labels, rows = zip(*candidates, strict=True)
        scored = zip(self._chooser.confidence(texts, labels), texts, labels, strict=True)
        best = {row: passage for passage, row in sorted(zip(scored, rows, strict=True))}
        for _, text, label in sorted(best.values(), reverse=True)[: round(KEPT_SHARE * len(reviews))]:
            yield LabelledText(text, {}, {self.field: label}, domain=self.domain)


def passages(review: str) -> Iterator[str]:
    """From each sentence on, the longest run of tidy sentences that fits this review's own length.

    The length is set for each review, or the chooser would settle on short verdicts for all of them.
    """
    most = 2 * FEWEST_WORDS + (MOST_WORDS - 2 * FEWEST_WORDS) * percentile(review[::-1]) // 99
    for paragraph in _PARAGRAPH_BREAK.split(html.unescape(review)):
        sentences = split_sentences(paragraph)
        for first in range(len(sentences)):
            run: list[str] = []
            for sentence in sentences[first : first + most]:
                if not is_whole(sentence) or _UNTIDY.search(sentence) or len(run) + len(sentence.split()) > most:
                    break
                run += sentence.split()
            if len(run) >= max(FEWEST_WORDS, most // 2):
                yield " ".join(run)
