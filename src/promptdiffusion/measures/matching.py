"""Does a text state a value, and does it end its sentence?"""

import re
from functools import lru_cache


@lru_cache(maxsize=1024)
def value_pattern(value: str) -> re.Pattern[str]:
    """Match the value's words and signs, whole and in any case, however they are spaced (`£ 20 - 25`)."""
    body = r"\s*".join(
        rf"\b{piece}\b" if piece.isalnum() else re.escape(piece) for piece in re.findall(r"\w+|\S", value)
    )
    return re.compile(body, re.IGNORECASE)


def states_value(text: str, value: str) -> bool:
    return value_pattern(value).search(text) is not None


def ends_sentence(text: str) -> bool:
    return text.endswith((".", "!", "?"))
