"""How varied a set of texts is."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from promptdiffusion.metrics.overlap import words


def trigrams(tokens: Sequence[str]) -> list[tuple[str, ...]]:
    lowered = [word.lower() for word in tokens]
    return [tuple(lowered[start : start + 3]) for start in range(len(lowered) - 2)]


def repeated_phrases(text: str) -> list[str]:
    """Each trigram that the text says again, and each word that it doubles."""
    said = words(text)
    again = [" ".join(gram) for gram, count in Counter(trigrams(said)).items() if count > 1]
    return again + [first for first, second in pairwise(said) if first == second and first.isalpha()]
