"""How varied a set of texts is."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from promptdiffusion.metrics.overlap import words
from promptdiffusion.metrics.sentences import split_sentences

# Shorter words, and these, come twice in many a good sentence.
FEWEST_LETTERS = 4
_GRAMMAR_WORDS = frozenset(
    {"that", "this", "with", "your", "they", "them", "their", "have", "from", "will", "would", "were", "been", "more"}
)


def trigrams(tokens: Sequence[str]) -> list[tuple[str, ...]]:
    lowered = [word.lower() for word in tokens]
    return [tuple(lowered[start : start + 3]) for start in range(len(lowered) - 2)]


def repeated_phrases(text: str) -> list[str]:
    """Each trigram that the text says again, and each word that it doubles."""
    said = words(text)
    again = [" ".join(gram) for gram, count in Counter(trigrams(said)).items() if count > 1]
    return again + [first for first, second in pairwise(said) if first == second and first.isalpha()]


def words_said_twice(text: str) -> set[str]:
    """Within one sentence, as in "a crowded train with crowded seats"."""
    counts = (Counter(filter(str.isalpha, words(sentence))) for sentence in split_sentences(text))
    twice = {word for own in counts for word, count in own.items() if count > 1 and len(word) >= FEWEST_LETTERS}
    return twice - _GRAMMAR_WORDS
