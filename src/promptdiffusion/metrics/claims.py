"""What a text claims, as far as rules can tell: values, numbers, names, and a yes or a no."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

NUMBER_WORDS = (
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
)
_TRUTHS = {"yes": True, "true": True, "no": False, "false": False}
_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")
_NUMBER_WORD = re.compile(rf"\b(?:{'|'.join(NUMBER_WORDS[2:])}|dozen|hundred|thousand|million)\b", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]+")
_SENTENCE_START = re.compile(r"""(?:^|[.!?:]["')]?\s)[\W_]*""", re.MULTILINE)
NEGATION = re.compile(r"\b(?:not|no|never|none|neither|nor|nothing|nobody|without|cannot)\b|n['’]t\b", re.IGNORECASE)  # noqa: RUF001
_DENIAL = re.compile(
    rf"{NEGATION.pattern}|\b(?:non|lacks?|lacking|out of(?! \d)|yet to|off(?![ -]\w)|banned)\b", re.IGNORECASE
)
_CLAUSE_BREAK = re.compile(r"[.;!?]\s|,|\b(?:but|and|with|though|although|while|however)\b", re.IGNORECASE)
_EMPTY_WORDS = frozenset({"is", "has", "have", "was", "are", "can", "in", "on", "for", "of", "to", "the", "a", "flag"})
STEM_LETTERS = 4


def mentions(text: str, value: str) -> list[re.Match[str]]:
    """In any case, spacing or brackets, as a plural or an adverb, and for a small number also in words."""
    return list(_pattern(value).finditer(text))


@lru_cache(maxsize=4096)
def _pattern(value: str) -> re.Pattern[str]:
    pieces = re.findall(rf"{_NUMBER.pattern}|[^\W\d_]+|^-|[^\s_()-]", value) or [value]
    body = re.escape(pieces[0])
    for before, piece in pairwise(pieces):
        is_between_numbers = before[-1].isdigit() and piece[0].isdigit()  # 20-25 is not 2025
        body += rf"[\s_()-]{'+' if is_between_numbers else '*'}{re.escape(piece)}"
    if value.isdecimal() and int(value) < len(NUMBER_WORDS):
        body = (
            f"(?:{body}|{NUMBER_WORDS[int(value)]}{'|no' * (value == '0')}{'|a single' * (value == '1')})(?![a-z]{{3}})"
        )
    before = r"(?<![^\W_])(?<!\d[.,:])" if pieces[0][0].isalnum() else ""
    last = pieces[-1][-1]
    after = r"(?![.,:]?\d)" if last.isdigit() else r"(?:s|es|ly|d|ed)?(?![^\W_])" if last.isalpha() else ""
    return re.compile(before + body + after, re.IGNORECASE)


def as_truth(value: str) -> bool | None:
    return _TRUTHS.get(value.casefold())


def truth_stated(text: str, field: str) -> bool | None:
    """Whether the text affirms a field such as `has parking`; None if it does not speak of it."""
    stems = [word[:STEM_LETTERS] for word in _WORD.findall(field) if word not in _EMPTY_WORDS] or [field]
    spelt = "|".join("[- ]?".join(map(re.escape, stem)) for stem in stems)  # wifi is also Wi-Fi
    pattern = re.compile(rf"\b(un|dis|in(?=act|compl|valid|elig))?(?:{spelt})", re.IGNORECASE)
    clause = max(_CLAUSE_BREAK.split(text), key=lambda own: len(pattern.findall(own)))
    if (match := pattern.search(clause)) is None:
        return None
    denials = len(_DENIAL.findall(clause)) + len(_DENIAL.findall(field)) + bool(match[1])
    if field.endswith(" free") and "free" not in clause.lower():
        denials += 1  # "no gluten" affirms gluten free
    return denials % 2 == 0


def numbers(text: str) -> list[str]:
    in_words = [word.lower() for word in _NUMBER_WORD.findall(text)]
    digits = [number.replace(",", "") for number in _NUMBER.findall(text)]
    return digits + [str(NUMBER_WORDS.index(word)) if word in NUMBER_WORDS else word for word in in_words]


def new_numbers(text: str, given: str) -> list[str]:
    known = set(numbers(given))
    return [number for number in numbers(text) if number not in known]


def names(text: str) -> list[str]:
    """Words with a capital that the start of a sentence does not explain."""
    starts = {match.end() for match in _SENTENCE_START.finditer(text)}
    cased = ((match[0], match[0][match.start() in starts :]) for match in _WORD.finditer(text))
    return [word for word, letters in cased if letters != letters.lower() and len(word) > 1]


def new_names(text: str, given: str) -> list[str]:
    known = {word.casefold() for word in _WORD.findall(given)}
    text = re.sub(r"\w+-\w+", lambda match: "" if match[0].replace("-", "").casefold() in known else match[0], text)
    return [name for name in names(text) if not {name.casefold(), name.casefold().removesuffix("s")} & known]


def respelt(text: str, values: Iterable[str]) -> str:
    """With each value as it was typed, unless only the case of a plain word's first letter differs."""
    for value in values:
        if not (value.isascii() and value[1:] == value[1:].lower()) and value not in text:
            found = re.search(rf"(?<!\w){re.escape(value)}(?!\w)", text, re.IGNORECASE)
            text = text[: found.start()] + value + text[found.end() :] if found else text
    return text
