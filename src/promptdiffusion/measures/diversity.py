"""How varied a set of texts is."""

from collections.abc import Sequence


def trigrams(words: Sequence[str]) -> list[tuple[str, ...]]:
    lowered = [word.lower() for word in words]
    return [tuple(lowered[start : start + 3]) for start in range(len(lowered) - 2)]
