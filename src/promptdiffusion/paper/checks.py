"""Checking a text against those of its controls that need no outside judge."""

import re

from promptdiffusion.metrics.matching import LENGTH_TOLERANCE, count_words, has_phrase, states_value
from promptdiffusion.paper.catalogue import DOMAIN_FIELD, Catalogue
from promptdiffusion.paper.editing import Edit
from promptdiffusion.paper.facts import facts_of, is_stated_in_words
from promptdiffusion.request import Request


def misses(text: str, request: Request, catalogue: Catalogue) -> tuple[str, ...]:
    if request.edit:
        request = Edit.of(request, catalogue).in_full(request, catalogue)
    facts, stand_ins = facts_of(text, catalogue), catalogue.stand_ins(request)
    found = [
        f"{field}={value}"
        for field, value in request.attributes.items()
        if is_stated_in_words(field, value, catalogue)
        and not ((field, value) in facts if value in catalogue.fields[field] else states_value(text, value))
    ]
    # The user's own words may hold a known value, as "Luigi's Italian" does.
    own_words = [*request.keep, *(request.attributes[field] for field in stand_ins)]
    rest = re.sub("|".join(map(re.escape, own_words)), " ", text) if own_words else text
    for field, value in dict.fromkeys(facts_of(rest, catalogue) if request.avoid or request.only else ()):
        if value in request.avoid.get(field, ()) or (request.only and value not in request.attributes.values()):
            found.append(f"not {field}={value}")
    found += [f"keep {phrase}" for phrase in request.keep if not has_phrase(text, phrase)]
    further = sum(
        count_words(request.attributes[field]) - 1 for field in stand_ins if request.pos
    )  # a name has one tag
    if request.word_count and abs(count_words(text) - further - request.word_count) > LENGTH_TOLERANCE:
        found.append(f"length {request.word_count}")
    return tuple(found)


def unchecked(request: Request, catalogue: Catalogue) -> set[str]:
    """The controls that `misses` cannot see."""
    pairs = [*request.attributes.items(), *((field, v) for field, own in request.avoid.items() for v in own)]
    fields = {field for field, value in pairs if not is_stated_in_words(field, value, catalogue)} - {DOMAIN_FIELD}
    others = {"POS tags": request.pos, "examples": request.examples, "likeness": request.like}
    return fields | {name for name, given in others.items() if given}
