"""`edit`: the user's text in other words, or changed as asked, with its exact strings kept."""

import re
from collections.abc import Iterator
from dataclasses import replace

from promptdiffusion.controls.control import Brief, Fault, in_words
from promptdiffusion.controls.styles import RUDE, styles_of
from promptdiffusion.metrics.claims import NEGATION, as_truth, mentions, new_names, new_numbers, numbers
from promptdiffusion.metrics.drift import drifts
from promptdiffusion.metrics.exact import WHOLE_PHRASE, exact_strings, misplaced, new_strings
from promptdiffusion.metrics.matching import bare, has_phrase
from promptdiffusion.metrics.overlap import words
from promptdiffusion.request import Request

MOST_WORDS = 70  # that the model rewrites at once
_STARS = re.compile(r"\b(?:[0-5]|zero|one|two|three|four|five)[ -]stars?\b", re.IGNORECASE)
_MARKUP = re.compile(r"(?<![^\W\d])[*~]+|[*~]+(?![^\W\d])|[][|]")  # a star inside a word is a censored letter
_LEADS_IN = re.compile(r"(?: (?:in|at|on|near|by|from|for|until|with)(?: the)?)? $")


def piece(brief: Brief) -> str:
    request, changes = brief.request, []
    if not request.edit:
        return ""
    dropped = [f"{in_words(field)} = {value}" for field, values in request.avoid.items() for value in values]
    if dropped and brief.shows_avoided:
        changes.append(f"Leave out: {'; '.join(dropped)}.")
    if request.prompt:
        changes.append(f"Instruction: {request.prompt}")
    task = "Edit this text" if changes or brief.facts or brief.labels else "Say this in other words"
    return " ".join([*changes, f"{task}: {request.edit}"])


def is_whole(request: Request) -> bool:
    """Whether the text must be rewritten in one piece, and not a sentence at a time."""
    adds_phrase = not all(has_phrase(request.edit or "", phrase) for phrase in request.keep)
    return bool(request.length or request.avoid or adds_phrase)


def faults(text: str, brief: Brief) -> Iterator[Fault]:
    request, source = brief.request, brief.request.edit
    if not source:
        return
    if brief.labels:  # a rating is part of the sentiment
        text, source = _STARS.sub("stars", text), _STARS.sub("stars", source)
    styles = styles_of(request.prompt)
    protected = RUDE.sub("x", source) if styles else source  # a shouted insult is no name
    kept = (string for string in exact_strings(protected) if not has_phrase(request.prompt or "", string))
    lost = [string for string in kept if not has_phrase(text, string)]
    phrases = (own for own in WHOLE_PHRASE.findall(source) if own.lower() not in f"{text} {request.prompt}".lower())
    lost += [own for own in phrases if own not in lost]
    spelt_out = set(new_numbers(source, " ".join([text, request.prompt or "", *lost])))
    lost += [bare(word) for word in source.split() if spelt_out.intersection(numbers(word))]
    dropped = [value for values in request.avoid.values() for value in values]
    lost = [one for one in lost if not any(has_phrase(own, one) or has_phrase(one, own) for own in dropped)]
    # Each changed fact takes its old value with it, and which string that is, only the model can tell.
    if len(lost) > len(brief.facts):
        yield from (Fault(f"keep {string}", lacks=string) for string in lost)
    given = brief.given_words
    added = (*new_numbers(text, given), *new_names(text, given), *new_strings(text, given))
    yield from (Fault(f"adds {string}") for string in added)
    if not (brief.facts or request.avoid):
        yield from (Fault(f"{string} in its own role") for string in misplaced(text, protected))
    if _MARKUP.findall(text) != _MARKUP.findall(source):
        yield Fault("the text's markup")
    turns_a_fact = any(as_truth(value) is not None for value in brief.facts.values())
    may_negate = brief.labels or (request.prompt and not styles) or request.avoid or turns_a_fact
    if not may_negate and len(NEGATION.findall(text)) != len(NEGATION.findall(source)):
        yield Fault("the text's negations")
    if not (brief.facts or brief.labels or request.prompt or is_whole(request)):
        yield from map(Fault, drifts(text, source))
    if words(text) == words(source):
        yield Fault("is unchanged", is_miss=False)


def without_avoided(brief: Brief) -> Brief:
    """With the values to drop struck out of the source, for when the model will not stop copying them."""
    source = brief.request.edit or ""
    for value in (value for values in brief.request.avoid.values() for value in values if as_truth(value) is None):
        for match in reversed(mentions(source, value)):
            source = _LEADS_IN.sub("", source[: match.start()]) + source[match.end() :]
    if source.strip() in ("", (brief.request.edit or "").strip()):
        return brief
    return replace(brief, request=brief.request.model_copy(update={"edit": source.strip()}), shows_avoided=False)
