"""Whether texts are English."""

import re
from collections.abc import Sequence

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

# English prose has about half; other languages have a few by chance, such as "a", "in" and "no".
FEWEST_COMMON_WORDS = 0.15


def looks_english(texts: Sequence[str]) -> bool:
    words = [word for text in texts for word in re.findall(r"[^\W\d_]+", text.lower())]
    common = sum(word in ENGLISH_STOP_WORDS for word in words if len(word) > 1 or word == "i")
    return bool(words) and common >= FEWEST_COMMON_WORDS * len(words)
