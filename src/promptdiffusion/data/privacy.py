"""The personal details that a pattern can find."""

import re
from collections.abc import Iterator

_EMAIL = re.compile(r"[\w.+'-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+")
_SPACED_DASH = r"\s{1,2}[\u2010-\u2015\u2212-]\s{1,2}"
_GAP = rf"(?:[ \u00a0\u2009\u202f.()/\u2010-\u2015\u2212-]{{0,2}}|\)?(?:{_SPACED_DASH}| [./] )\(?)"
_LONG_NUMBER = re.compile(rf"[+(]{{0,2}}\d(?:{_GAP}\d){{6,}}")
_DATE = re.compile(
    r"\(?(?:\d{4}[/-]\d\d[/-]\d\d|\d\d?[./-]\d\d?[./-]\d{4}|(?:19|20)\d\d ?[/\u2013-] ?(?:19|20)\d\d)(?: \d\d?)?"
)
_TIME_OR_PRICE = re.compile(r"\(?\d{1,4}\.\d\d")
_CUE = (
    r"account|acct|a/c|card|ending|ends|last four|digits|number|no|id|ref|reference|order|ticket|policy|member|"
    r"customer|phone|tel|call|ring"
)
_CODE_CUE = r"code|pin|cvv|cvc|ext"  # only these make a detail of three digits
_AFTER_A_CUE = r"(?:'s|\.)?(?: (?:is|was|in|with|are))?(?::| -)? ?"
_STREET = r"street|road|avenue|lane|boulevard|terrace|crescent|st|rd|ave|blvd"
_PERHAPS_A_STREET = r"Drive|Close|Court|Square|Way|Place|Gardens"  # and perhaps "a 2 TB hard drive"
_NO_STREET_NAME = r"the|a|my|to|in|on|at|of|for|and|or|is|am|pm|(?:minute|hour|day|week|month|year|mile)s?"
_HOUSE = rf"\d{{1,5}}[a-z]? (?:(?!(?:{_NO_STREET_NAME}) )(?:[a-z']+|[a-z]\.|\d+(?:st|nd|rd|th)) ){{1,3}}"
# In order: a stretch of text is of the first kind that fits it.
_KINDS = {
    "email": _EMAIL,
    "handle": re.compile(r"(?<![\w@])@\w{2,30}"),
    "street": re.compile(
        rf"(?i)\b(?:{_HOUSE}(?:{_STREET}|(?-i:{_PERHAPS_A_STREET}))|"
        rf"(?:address(?: is|:| to)|(?:live|living) (?:at|in)|(?:moved|it|them|card) to) "
        rf"(?P<own>{_HOUSE}(?:{_PERHAPS_A_STREET})))\b"
    ),
    "code": re.compile(
        r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){3,7}(?: ?\d{1,3})?\b|"  # an IBAN
        r"\b[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}\b|"  # a postcode
        r"\b[A-Za-z]{1,8}-?\d{4}-?\d[A-Za-z\d-]*\b"  # a shorter one is more often a product or a flight
    ),
    "number": _LONG_NUMBER,
    "short number": re.compile(
        rf"(?i)(?:\b(?:{_CODE_CUE}){_AFTER_A_CUE}|(?:\b(?:{_CUE}){_AFTER_A_CUE}|[#*])(?=[a-z]{{0,3}}(?:[ -]?\d){{4}}))"
        r"(?P<own>(?-i:[A-Z]{1,3}-?)?\d(?:[ -]?\d){2,5})(?![\d%]|[.,:]\d)"
    ),
}


def details(text: str) -> Iterator[tuple[int, int, str]]:
    """Where each starts and ends, and its kind."""
    for kind, pattern in _KINDS.items():
        for match in list(pattern.finditer(text)) if re.search(r"[\d@]", text) else ():
            start, end = match.span(match.lastgroup or 0)
            if kind != "number" or not _is_public(match[0]):
                text = text[:start] + "\0" * (end - start) + text[end:]
                yield start, end, kind


def redact(text: str) -> str:
    """A long number has seven digits or more, however they are grouped, and is no date or span of dates or times."""
    text = _EMAIL.sub("[email]", text) if "@" in text else text
    return _LONG_NUMBER.sub(lambda number: number[0] if _is_public(number[0]) else "[number]", text)


def _is_public(number: str) -> bool:
    number = re.sub(r"\s+", " ", number).replace(" / ", "/").replace(" . ", ".")
    parts = re.split(_SPACED_DASH, number)
    is_span = len(parts) == 2 and all(_DATE.fullmatch(part) or _TIME_OR_PRICE.fullmatch(part) for part in parts)
    return is_span or bool(_DATE.fullmatch("-".join(parts)))
