"""What every text owes its reader, whatever was asked: no stray marks, no repeats, and an end."""

import re
from collections import Counter
from collections.abc import Iterator

from promptdiffusion.controls.control import Brief, Fault
from promptdiffusion.metrics.diversity import repeated_phrases, words_said_twice

_ENDS = re.compile(r"""[.!?]["')\u201d]?$""")
# Such as "rude and rude", or "a blanket and a blanket", but not the idioms that do so.
_SAID_TWICE = re.compile(
    r"\b(?!(?:again|more|less|over|on|round|\w+er)\b)([^\W\d]+),? (?:and|or) (?:an? |the )?\1\b", re.IGNORECASE
)


def piece(brief: Brief) -> str:
    return ""


def faults(text: str, brief: Brief) -> Iterator[Fault]:
    given = brief.given_words
    if not text.strip() or ("\ufffd" in text and "\ufffd" not in given):
        yield Fault("a readable text")
    for phrase in Counter(repeated_phrases(text)) - Counter(repeated_phrases(given)):
        if not any(phrase in value.lower() for value in brief.facts.values()):
            yield Fault(f"repeats {phrase}", is_miss=False)
    for match in _SAID_TWICE.finditer(text):
        if match[0].lower() not in given.lower():
            yield Fault(f"repeats {match[1]}", is_miss=False)
    if not (brief.facts or brief.request.edit or brief.request.fill or brief.request.pos):
        unpaired = re.sub(r"\b(\w+) and \1\b", r"\1", text)  # those were judged above
        for word in sorted(words_said_twice(unpaired) - words_said_twice(given)):
            yield Fault(f"says {word} twice", is_miss=False)
    if not (_ENDS.search(text) or brief.request.texts or brief.request.fill):
        yield Fault("does not end its sentence", is_miss=False)
