"""Which of a model's values a text states."""

import re

from promptdiffusion.metrics.matching import value_pattern
from promptdiffusion.paper.catalogue import Catalogue

YES_OR_NO = ("yes", "no")
DEGREES = ("high", "average", "low")
CUE_REACH = 25  # characters each side of a value
CUE_LETTERS = 3  # "rated" is a cue for "customer rating"


def is_stated_in_words(field: str, value: str, catalogue: Catalogue) -> bool:
    """A record's values are. A class, or a yes or no, is only implied."""
    return value not in YES_OR_NO and any(d.has_records and field in d.fields for d in catalogue.domains.values())


def facts_of(text: str, catalogue: Catalogue) -> list[tuple[str, str]]:
    """Fields and values, in the text's order. The longest value wins: "Raja Indian Cuisine" is no Indian food."""
    owners: dict[str, list[str]] = {}
    for field, values in catalogue.fields.items():
        for value in values:
            if is_stated_in_words(field, value, catalogue):
                owners.setdefault(value, []).append(field)
    found, rest = [], text
    for value in sorted(owners, key=len, reverse=True):
        for match in value_pattern(value).finditer(rest):
            before, after = text[: match.start()][-CUE_REACH:], text[match.end() :][:CUE_REACH]
            # Fields that share one value are confused over others too: "low" is a rating, but not in "low prices".
            alike = [field for own in owners.values() if owners[value][0] in own for field in own]
            cued = _cued(alike, before, after) if value in DEGREES else _cued(owners[value], before[-10:], "")
            if cued is None or cued in owners[value]:
                found.append((match.start(), cued or owners[value][0], value))
        rest = value_pattern(value).sub(lambda match: "\0" * len(match[0]), rest)
    return [(field, value) for _, field, value in sorted(found)]


def _cued(fields: list[str], before: str, after: str) -> str | None:
    """The field with a word of its name nearest to the value."""
    distances = [
        (len(before) - cue.end() + 1 if side is before else cue.start(), field)
        for field in set(fields)
        for word in re.findall(r"[A-Z]?[a-z]+", field)
        for side in (before, after)
        for cue in re.finditer(rf"\b{word[:CUE_LETTERS]}\w*", side, re.IGNORECASE)
    ]
    return min(distances)[1] if distances else None
