"""From a draft back to the user's own text: its way of typing, and as much of its wording as can stay."""

import re
from difflib import SequenceMatcher

from promptdiffusion.metrics.exact import Span

_TOKEN = re.compile(r"\0|\w+(?:['\u2019.:,]\w+)*|\S")
_TRAILING = re.compile(r"(?: #\w+)+$")
_STOP = re.compile(r"""[.!?\u2026]+(?=["')\u201d]?$)""")
_WORD = re.compile(r"[^\W\d_]+")


def in_form_of(source: str, draft: str) -> str:
    """With the source's letter case, apostrophes and final stop, and the hashtags that close it."""
    tail = match[0] if (match := _TRAILING.search(source)) else ""
    body = source.removesuffix(tail)
    if tail and not any(re.search(rf"{re.escape(own)}.*\w", _TRAILING.sub("", draft)) for own in tail.split()):
        draft = _TRAILING.sub("", draft.rstrip(".") if _TRAILING.search(draft.rstrip(".")) else draft)
    else:
        body, tail = source, ""
    stop, own_stop = _STOP.search(body), _STOP.search(draft)
    if not stop and own_stop and not re.search(r"\.\w\.$", draft):
        draft = draft[: own_stop.start()] + draft[own_stop.end() :] + body[-1:] * (body[-1:] in ",:;")
    elif stop and not own_stop:
        draft += stop[0]
    typed = set(_WORD.findall(source))
    draft = _WORD.sub(lambda word: _as_typed(word, typed, source), draft)
    return (draft.replace("'", "\u2019") if "\u2019" in source else draft) + tail


def _as_typed(word: re.Match[str], typed: set[str], source: str) -> str:
    own, lower = word[0], word[0].lower()
    opens = word.start() == 0 or bool(re.search(r"[.!?] $", word.string[: word.start()]))
    if opens and not source[0].islower():
        return own
    is_plain = lower in typed or (opens and own.istitle() and (own != "I" or source.islower()))
    return lower if is_plain and own not in typed else own


def changes(source: str, draft: str) -> list[tuple[Span, str]]:
    """Each stretch of the source that the draft changes, and what it has there. Letter case is no change."""
    old, new = list(_TOKEN.finditer(source)), list(_TOKEN.finditer(draft))
    matcher = SequenceMatcher(None, [own[0].lower() for own in old], [own[0].lower() for own in new], autojunk=False)
    found = []
    for kind, first, last, start, end in matcher.get_opcodes():
        written = draft[new[start].start() : new[end - 1].end()] if end > start else ""
        if kind == "replace":
            found.append(((old[first].start(), old[last - 1].end()), written))
        elif kind == "delete":
            found.append(((old[first - 1].end() if first else 0, old[last - 1].end()), ""))
        elif kind == "insert":
            place = old[first - 1].end() if first else 0
            found.append(((place, place), " " * written[0].isalnum() + written if first else written + " "))
    return found


def with_value(text: str, span: Span, value: str, name: str) -> str:
    """Its article and the noun that it counts are made to fit, and a sentence still starts with a capital."""
    before, after = text[: span[0]], text[span[1] :]
    for noun in re.findall(r"\b([a-z]+[^\Wesiu])s\b", name):  # only the plain plurals
        after = re.sub(
            rf"^ {noun}{'s?' if text[slice(*span)] in ('1', 'one') else 's'}\b",
            f" {noun}{'s' * (value not in ('1', 'one'))}",
            after,
        )
    takes_an = re.match(r"(?i)(?!eu|uni|us|one)[aeiou]|hour|8|1[18]\b", value) is not None
    before = re.sub(r"\b([Aa])n? $", rf"\1{'n' * takes_an} ", before)
    if re.search(r"(?:^|[.!?]\s+)$", before) and text[span[0] :][:1].isupper() and value.islower():
        value = value[0].upper() + value[1:]
    return before + value + after
