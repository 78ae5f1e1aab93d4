"""Finding values, phrases and words in a text."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache

LENGTH_TOLERANCE = 2


def bare(word: str) -> str:
    """Without the quotes, brackets, stops and possessive around it."""
    return re.sub(r"""^["'(\[]+|(?:['\u2019]s)?["')\].,;:!?]*$""", "", word)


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


def has_phrase(text: str, phrase: str) -> bool:
    return bool(phrase_places(text, phrase))


def phrase_places(text: str, phrase: str) -> list[int]:
    """Where it starts, as it is spelt and not inside a longer word."""
    pattern = rf"(?<!\w(?=\w)){re.escape(phrase)}(?!(?<=\w)[A-Za-z0-9])"
    return [match.start() for match in re.finditer(pattern, text)]


def split_words(text: str) -> list[str]:
    """As the published length scores have them: punctuation marks count, and `'s` and `4.5` are one word each."""
    return re.findall(r"\d+(?:[.,:]\d+)+|'?\w+|\S", text)


def count_words(text: str) -> int:
    return len(split_words(text))


def spelling(given: str, known: Collection[str]) -> str | None:
    """The known name that is meant. Signs count first, so that the labels `1` and `-1` stay apart."""
    if given in known:
        return given
    for key in (lambda name: "".join(name.casefold().split()), _key):
        if found := [candidate for candidate in known if key(candidate) == key(given)]:
            return found[0] if len(found) == 1 else None
    return None


def _key(name: str) -> str:
    """Equal for `eatType` and `eat_type`, and for `Café` and `cafe`."""
    return re.sub(r"\b-\b|[\s_\u0300-\u036f]", "", unicodedata.normalize("NFKD", name).casefold())
