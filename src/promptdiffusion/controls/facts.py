"""`attributes`, `only` and `avoid`: the values that a text states, and those that it must not."""

import re
from collections.abc import Iterator
from itertools import chain

from promptdiffusion.controls.control import Brief, Fault, in_words
from promptdiffusion.metrics.claims import as_truth, mentions, new_names, new_numbers, truth_stated
from promptdiffusion.metrics.sentences import split_sentences

MOST_FACTS = 8  # in one draft; a longer record is written in parts
_RARE_CURRENCY = re.compile(r"^[\u00a5\u20a0-\u20ab\u20ad-\u20bf] ?(?=\d)")
_LIST_BREAK = re.compile(r"\s*[;|]\s*|,\s+|,(?=[^\W\d])|\s+and\s+")


def piece(brief: Brief) -> str:
    if not brief.facts:
        return ""
    listed = "; ".join(f"{in_words(field)} = {_shown(value)}" for field, value in brief.facts.items())
    if brief.request.edit:
        return f"Change only this: {listed}."
    return f"{'Add details to' if brief.may_invent else 'State only'} these facts: {listed}."


def faults(text: str, brief: Brief) -> Iterator[Fault]:
    worded = {field: value for field, value in brief.facts.items() if as_truth(value) is None}
    rest = text
    # Longest first, each struck out when found: "Raja Indian Cuisine" does not say that the food is Indian.
    for field, value in sorted(worded.items(), key=lambda fact: -len(fact[1])):
        found = mentions(rest, value)
        if found:
            rest = rest[: found[0].start()] + " \0 " + rest[found[0].end() :]
        elif mentions(text, value):
            yield Fault(f"states {field}={value} only as a part of another fact", is_miss=False)
        elif not all(mentions(text, item) for item in _LIST_BREAK.split(value) if item):
            yield Fault(f"{field}={value}", lacks=value)
    if not brief.request.edit:
        for field, value in worded.items():
            # The subject may be named again, but not in the same sentence.
            is_again = mentions(rest, value) and (
                field != _subject(brief.facts) or any(len(mentions(s, value)) > 1 for s in split_sentences(text))
            )
            if is_again and not mentions(" ".join(map(in_words, brief.facts)), value):
                yield Fault(f"repeats {value}", is_miss=False)
    truths = [field for field in brief.facts if field not in worded]
    for field in truths:
        others = [in_words(other) for other in truths if other != field]
        stances = (truth_stated(own, in_words(field), others) for own in (rest, text))
        if next((stance for stance in stances if stance is not None), None) != as_truth(brief.facts[field]):
            yield Fault(f"{field}={brief.facts[field]}")
    for field, values in brief.request.avoid.items():
        yield from (Fault(f"not {field}={value}") for value in values if _states(rest, field, value))
    if brief.facts and not brief.may_invent:
        given = brief.given_words
        yield from (Fault(f"adds {added}") for added in (*new_numbers(text, given), *new_names(text, given)))


def stand_ins(brief: Brief) -> dict[str, str]:
    """Prices in dollars for those whose sign the model cannot spell. As placeholders, it would take them for names."""
    swaps = {value: _RARE_CURRENCY.sub("$", value) for value in brief.facts.values() if _RARE_CURRENCY.match(value)}
    is_unique = len(set(swaps.values())) == len(swaps) and not any(own in brief.given_words for own in swaps.values())
    return swaps if is_unique else {}


def in_parts(facts: dict[str, str]) -> list[dict[str, str]]:
    """A long record as several of even size, each of which names the subject."""
    if len(facts) <= MOST_FACTS:
        return [facts]
    subject = _subject(facts)
    others = [fact for fact in facts.items() if fact[0] != subject]
    count = -(-len(others) // (MOST_FACTS // 2 + 1))
    bounds = [len(others) * part // count for part in range(count + 1)]
    return [{subject: facts[subject]} | dict(others[bounds[part] : bounds[part + 1]]) for part in range(count)]


def _subject(facts: dict[str, str]) -> str:
    """The field that says what the record is about."""
    naming = (field for field in facts if re.search(r"\b(name|product)$|^title$", in_words(field)))
    worded = (field for field, value in facts.items() if not re.search(r"\d", value) and as_truth(value) is None)
    return next(chain(naming, worded, facts))


def _states(text: str, field: str, value: str) -> bool:
    truth = as_truth(value)
    return bool(mentions(text, value)) if truth is None else truth_stated(text, in_words(field)) == truth


def _shown(value: str) -> str:
    truth = as_truth(value)
    return value if truth is None else ("no", "yes")[truth]
