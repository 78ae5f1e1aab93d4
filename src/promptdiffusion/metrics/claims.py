"""What a text claims, as far as rules can tell: values, numbers, names, and a yes or a no."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path

NUMBER_WORDS = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"),
    *("thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen", "twenty"),
)
_LARGE_NUMBERS = "(?:thir|for|fif|six|seven|eigh|nine)ty|dozen|hundred|thousand|[mb]illion|trillion"
_TRUTHS = {"yes": True, "true": True, "no": False, "false": False}
_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")
_NUMBER_WORD = re.compile(rf"\b(?:{'|'.join(NUMBER_WORDS[2:])}|{_LARGE_NUMBERS})\b", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]+")
_SENTENCE_START = re.compile(r"""(?:^|[.!?:]["')]?\s)[\W_]*""", re.MULTILINE)
NEGATION = re.compile(r"\b(?:not|no|never|none|neither|nor|nothing|nobody|without|cannot)\b|n['’]t\b", re.IGNORECASE)  # noqa: RUF001
_DENIAL = re.compile(
    rf"{NEGATION.pattern}|\b(?:lacks?|lacking|out of(?! \d)|yet to|off(?![ -]\w)|banned)\b", re.IGNORECASE
)
_CLAUSE_BREAK = re.compile(
    r"[.;!?]\s|,|\b(?:but|and|with|though|although|while|however|that|which)\b|\b(?=(?:without|nor)\b)", re.IGNORECASE
)
_IS_CODE = re.compile(r"@|://|^(?=.*\d)(?=.*[A-Z])\S+[_-]\S+$")  # where every sign counts
# Words of a field's name that do not tell it from another field.
_VAGUE_WORDS = frozenset({"safe", "time", "contains", "includes", "included", "allowed", "available", "good", "with"})
_EMPTY_WORDS = frozenset({"is", "has", "have", "was", "are", "can", "in", "on", "for", "of", "to", "the", "a", "flag"})
STEM_LETTERS = 4


def mentions(text: str, value: str) -> list[re.Match[str]]:
    """In any case, spacing or brackets, as a plural or an adverb, and for a small number also in words."""
    return list(_pattern(value).finditer(text))


@lru_cache(maxsize=4096)
def _pattern(value: str) -> re.Pattern[str]:
    if _IS_CODE.search(value) or _is_initials(value):
        return re.compile(rf"(?<!\w){re.escape(value)}(?![\w+#])")
    pieces = re.findall(rf"{_NUMBER.pattern}|[^\W\d_]+|^-|[^\s_()-]", value) or [value]
    body = _piece(pieces[0])
    for before, piece in pairwise(pieces):
        is_between_numbers = before[-1].isdigit() and piece[0].isdigit()  # 20-25 is not 2025
        body += rf"[\s_()-]{'+' if is_between_numbers else '*'}{_piece(piece)}"
    if value.isdecimal() and int(value) < len(NUMBER_WORDS):
        body = (
            f"(?:{body}|{NUMBER_WORDS[int(value)]}{'|no' * (value == '0')}{'|a single' * (value == '1')})(?![a-z]{{3}})"
        )
    before = r"(?<![^\W_])(?<!\d[.,:])(?<!\s-)" if pieces[0][0].isalnum() else ""
    last = pieces[-1][-1]
    ending = "(?:s|es|ly|d|ed)?" if pieces[-1].islower() else "s?"
    after = r"(?![.,:]?\d)" if last.isdigit() else rf"{ending}(?![^\W_])" if last.isalpha() else ""
    return re.compile(before + body + after, re.IGNORECASE)


def _piece(piece: str) -> str:
    """A long number may gain commas."""
    return re.sub(r"(?<=\d)(?=(?:\d{3})+$)", ",?", piece) if piece.isdecimal() else re.escape(piece)


def _is_initials(value: str) -> bool:
    """Such as IN or IT, which are other words in lower case."""
    return len(value) <= 3 and value.isalpha() and value.isupper()


def as_truth(value: str) -> bool | None:
    return _TRUTHS.get(value.casefold())


def truth_stated(text: str, field: str, other_fields: Iterable[str] = ()) -> bool | None:
    """Whether the text affirms a field such as `has parking`; None if it does not speak of it."""
    subject, negatives = re.subn(r"[- ]free$|\bnon[- ]", "", field)  # "no gluten" affirms gluten free
    words = [word for word in _WORD.findall(subject) if word not in _EMPTY_WORDS] or [field]
    shared = _VAGUE_WORDS.union(*map(_WORD.findall, other_fields))
    stems = [
        re.sub(r"(?<=...)s$", "", word)[:STEM_LETTERS]
        for word in [word for word in words if word not in shared] or words
    ]
    spelt = "|".join("[- ]?".join(map(re.escape, stem)) for stem in stems)  # wifi is also Wi-Fi
    prefixes = "un|dis|non[- ]?|in(?=act|compl|valid|elig)|free (?:of|from) "
    pattern = re.compile(rf"\b({prefixes})?(?:{spelt})\w*([- ]free\b(?! of charge))?", re.IGNORECASE)
    clause = max(_CLAUSE_BREAK.split(text), key=lambda own: len(pattern.findall(own)))
    if (match := pattern.search(clause)) is None:
        return None
    denials = negatives + len(_DENIAL.findall(clause)) + len(_DENIAL.findall(field)) + bool(match[1]) + bool(match[2])
    return denials % 2 == 0


def numbers(text: str) -> list[str]:
    in_words = [word.lower() for word in _NUMBER_WORD.findall(text)]
    digits = [number.replace(",", "") for number in _NUMBER.findall(text)]
    return digits + [str(NUMBER_WORDS.index(word)) if word in NUMBER_WORDS else word for word in in_words]


def new_numbers(text: str, given: str) -> list[str]:
    known = set(numbers(given))
    return [number for number in numbers(text) if number not in known]


def names(text: str) -> list[str]:
    """Words with a capital, but for a common word that has one because it starts a sentence."""
    starts = {match.end() for match in _SENTENCE_START.finditer(text)}
    cased = ((m[0], m[0][m.start() in starts and _is_common(m[0].lower()) :]) for m in _WORD.finditer(text))
    return [word for word, letters in cased if letters != letters.lower() and len(word) > 1]


def rare_words(text: str) -> set[str]:
    """In lower case. Among them are the names that were typed with no capital."""
    return {
        word
        for word in _WORD.findall(re.sub(r"\w+n['\u2019]t|['\u2019]\w+", "", text.lower()))
        if len(word) > 2 and not _is_common(word)
    }


def _is_common(word: str) -> bool:
    return (
        word in _common_words()
        or (len(word) > 5 and word.endswith(("ing", "ed", "ly")))
        or word.removesuffix("s") in _common_words()
    )


@cache
def _common_words() -> frozenset[str]:
    """The words that stand in lower case in the project's own training texts."""
    return frozenset(Path(__file__).with_name("common_words.txt").read_text(encoding="utf-8").split())


def new_names(text: str, given: str) -> list[str]:
    known = {word.casefold() for word in _WORD.findall(given)}
    text = re.sub(r"\w+-\w+", lambda match: "" if match[0].replace("-", "").casefold() in known else match[0], text)
    return [name for name in names(text) if not {name.casefold(), name.casefold().removesuffix("s")} & known]


def respelt(text: str, values: Iterable[str]) -> str:
    """With each value as it was typed, unless only the case of a plain word's first letter differs."""
    for value in values:
        is_plain = value.isascii() and value[1:] == value[1:].lower()
        if not (is_plain or _is_initials(value) or as_truth(value) is not None or value in text):
            found = re.search(rf"(?<!\w){re.escape(value)}(?!\w)", text, re.IGNORECASE)
            text = text[: found.start()] + value + text[found.end() :] if found else text
    return text
