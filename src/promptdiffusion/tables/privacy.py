"""E-mail addresses and long numbers: the private details that a pattern can find."""

import re

_EMAIL = re.compile(r"[\w.+'-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+")
_LONG_NUMBER = re.compile(r"[+(]{0,2}\d(?:[ .()/\u2010-\u2014-]{0,2}\d){6,}")
_DATE = re.compile(
    r"\(?(?:\d{4}[/-]\d\d[/-]\d\d|\d\d?[./-]\d\d?[./-]\d{4}|(?:19|20)\d\d ?[/\u2013-] ?(?:19|20)\d\d)(?: \d\d?)?"
)


def redact(text: str) -> str:
    """A long number has seven digits or more, however they are grouped, and is no date or span of years."""
    text = _EMAIL.sub("[email]", text) if "@" in text else text
    return _LONG_NUMBER.sub(lambda number: number[0] if _DATE.fullmatch(number[0]) else "[number]", text)
