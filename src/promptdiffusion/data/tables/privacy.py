"""E-mail addresses and long numbers: the private details that a pattern can find."""

import re

_EMAIL = re.compile(r"[\w.+'-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+")
_SPACED_DASH = r"\s{1,2}[\u2010-\u2015\u2212-]\s{1,2}"
_GAP = rf"(?:[ \u00a0\u2009\u202f.()/\u2010-\u2015\u2212-]{{0,2}}|\)?(?:{_SPACED_DASH}| [./] )\(?)"
_LONG_NUMBER = re.compile(rf"[+(]{{0,2}}\d(?:{_GAP}\d){{6,}}")
_DATE = re.compile(
    r"\(?(?:\d{4}[/-]\d\d[/-]\d\d|\d\d?[./-]\d\d?[./-]\d{4}|(?:19|20)\d\d ?[/\u2013-] ?(?:19|20)\d\d)(?: \d\d?)?"
)
_TIME_OR_PRICE = re.compile(r"\(?\d{1,4}\.\d\d")


def redact(text: str) -> str:
    """A long number has seven digits or more, however they are grouped, and is no date or span of dates or times."""
    text = _EMAIL.sub("[email]", text) if "@" in text else text
    return _LONG_NUMBER.sub(lambda number: number[0] if _is_public(number[0]) else "[number]", text)


def _is_public(number: str) -> bool:
    number = re.sub(r"\s+", " ", number).replace(" / ", "/").replace(" . ", ".")
    parts = re.split(_SPACED_DASH, number)
    is_span = len(parts) == 2 and all(_DATE.fullmatch(part) or _TIME_OR_PRICE.fullmatch(part) for part in parts)
    return is_span or bool(_DATE.fullmatch("-".join(parts)))
