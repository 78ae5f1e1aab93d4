"""How much wording two texts share: ROUGE-L, and copying."""

import re
import sys
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from rapidfuzz.distance import Indel
from rapidfuzz.process import cdist, cpdist, extractOne

COPY_ROUGE_L = 0.8
_ROWS_AT_ONCE = 256


def words(text: str) -> list[str]:
    """Lower-cased and without punctuation, as ROUGE has them."""
    return re.findall(r"[^\W_]+", text.lower())


def rouge_l(texts: Sequence[str], references: Sequence[str]) -> np.ndarray:
    """F1, from 0 to 1, of each text against its own reference. On words, that is the Indel similarity."""
    return cpdist([*map(words, texts)], [*map(words, references)], scorer=Indel.normalized_similarity, dtype=np.float64)


def shared_bigrams(text: str, source: str) -> float:
    """The share of the text's word pairs that the source has too."""
    own, known = list(pairwise(words(text))), set(pairwise(words(source)))
    return sum(pair in known for pair in own) / len(own) if own else float(words(text) == words(source))


def is_copy(text: str, other: str) -> bool:
    return Indel.normalized_similarity(words(text), words(other)) >= COPY_ROUGE_L


def best_rouge_l(texts: Sequence[str], pool: Sequence[str]) -> np.ndarray:
    """Each text against the closest of the pool."""
    rows, columns = [*map(words, texts)], [*map(words, pool)]
    chunks = (rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE))
    scorer = Indel.normalized_similarity
    return np.concatenate([cdist(some, columns, scorer=scorer, dtype=np.float64).max(1, initial=0) for some in chunks])


class CopyFinder:
    """A growing pool of texts. Each word is held as one character, which makes the search several times faster."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._codes: dict[str, str] = {}
        self._pool = [*map(self._encode, texts)]

    def add(self, text: str) -> None:
        self._pool.append(self._encode(text))

    def has(self, text: str) -> bool:
        """Whether the text's ROUGE-L with one of the pool makes it a copy."""
        cutoff = COPY_ROUGE_L - 1e-6  # the library rounds its cutoff
        return bool(extractOne(self._encode(text), self._pool, scorer=Indel.normalized_similarity, score_cutoff=cutoff))

    def _encode(self, text: str) -> str:
        return "".join(self._codes.setdefault(word, chr(len(self._codes) % sys.maxunicode)) for word in words(text))
