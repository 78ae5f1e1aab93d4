"""Whole words as numbers, for the rivals that are trained from scratch."""

from collections import Counter
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from promptdiffusion.request import POS_TAGS
from promptdiffusion.research.baselines.texts import TaggedText

PAD, END, UNKNOWN, MASK, FIRST_START = range(5)
START_TAG, END_TAG, PAD_TAG, TAG_COUNT = range(len(POS_TAGS), len(POS_TAGS) + 4)


def commonest_words(texts: Iterable[TaggedText], count: int) -> tuple[str, ...]:
    return tuple(word for word, _ in Counter(word for text in texts for word in text.words).most_common(count))


class Vocabulary:
    """A row is its domain's start marker, the words, an end marker, then padding."""

    def __init__(self, words: Sequence[str], domains: Iterable[str]) -> None:
        self.starts = {domain: number for number, domain in enumerate(domains, FIRST_START)}
        self.first_word = FIRST_START + len(self.starts)
        self.size = self.first_word + len(words)
        self._words = words
        self._numbers = {word: number for number, word in enumerate(words, self.first_word)}

    def knows(self, text: TaggedText) -> bool:
        return all(word in self._numbers for word in text.words)

    def unknown(self, words: Sequence[str]) -> list[str]:
        return [word for word in dict.fromkeys(words) if word not in self._numbers]

    def numbers(self, words: Sequence[str], borrowed: Sequence[str] = ()) -> list[int]:
        """`borrowed` words are numbered on from the vocabulary's own, for this text alone."""
        further = {word: number for number, word in enumerate(borrowed, self.size)}
        return [self._numbers.get(word) or further.get(word, UNKNOWN) for word in words]

    def encode(self, texts: Sequence[TaggedText], positions: int | None = None) -> Tensor:
        rows = [[self.starts[text.source.domain], *self.numbers(text.words), END] for text in texts]
        return _padded(rows, PAD, positions)

    def decode(self, rows: Tensor, borrowed: Sequence[str] = ()) -> list[str]:
        """Markers are dropped wherever they stand, as in the published scores."""
        first, words = self.first_word, [*self._words, *borrowed]
        return ["".join(words[n - first] for n in row if n >= first).strip() for row in rows.tolist()]


def encode_tags(sequences: Iterable[Sequence[str]], positions: int | None = None) -> Tensor:
    """Laid out as the words are."""
    return _padded([[START_TAG, *map(POS_TAGS.index, tags), END_TAG] for tags in sequences], PAD_TAG, positions)


def _padded(rows: list[list[int]], filler: int, positions: int | None) -> Tensor:
    width = positions or max(map(len, rows))
    return torch.tensor([(row + [filler] * width)[:width] for row in rows])
