"""`edit`: the user's text in other words, or changed as asked, with its exact strings kept."""

import re
from collections.abc import Iterator
from dataclasses import replace
from difflib import SequenceMatcher

from promptdiffusion.controls.control import Brief, Fault, in_words
from promptdiffusion.metrics.claims import NEGATION, as_truth, mentions, names, new_names, new_numbers, numbers
from promptdiffusion.metrics.matching import bare, has_phrase
from promptdiffusion.metrics.overlap import words

_CODE_OR_WORD = re.compile(r"`[^`]+`|\S+")
_LEADS_IN = re.compile(r"(?: (?:in|at|on|near|by|from|for|until|with)(?: the)?)? $")
_IS_EXACT = re.compile(r"[\d@#{}`_\u2190-\U0010ffff]|://|^www\.")


def piece(brief: Brief) -> str:
    request = brief.request
    if not request.edit:
        return ""
    dropped = [f"{in_words(field)} = {value}" for field, values in request.avoid.items() for value in values]
    changes = [f"Leave out: {'; '.join(dropped)}."] * bool(dropped and brief.shows_avoided) + [
        f"Instruction: {request.prompt}"
    ] * bool(request.prompt)
    task = "Edit this text" if changes or brief.facts or brief.labels else "Say this in other words"
    return " ".join([*changes, f"{task}: {request.edit}"])


def faults(text: str, brief: Brief) -> Iterator[Fault]:
    request = brief.request
    if not request.edit:
        return
    kept = (string for string in exact_strings(request.edit) if not has_phrase(request.prompt or "", string))
    lost = [string for string in kept if not has_phrase(text, string)]
    if not (brief.facts and lost):  # an amount that is changed may take its "million" with it
        spelt_out = set(new_numbers(request.edit, " ".join([text, request.prompt or "", *lost])))
        lost += [bare(word) for word in request.edit.split() if spelt_out.intersection(numbers(word))]
    # Each changed fact takes its old value with it, and which string that is, only the model can tell.
    if len(lost) > len(brief.facts) + sum(map(len, request.avoid.values())):
        yield from (Fault(f"keep {string}", lacks=string) for string in lost)
    given = brief.given_words
    yield from (Fault(f"adds {added}") for added in (*new_numbers(text, given), *new_names(text, given)))
    may_negate = (
        brief.labels or request.prompt or request.avoid or any(as_truth(v) is not None for v in brief.facts.values())
    )
    if not may_negate and len(NEGATION.findall(text)) != len(NEGATION.findall(request.edit)):
        yield Fault("the text's negations")
    if words(text) == words(request.edit):
        yield Fault("is unchanged", is_miss=False)
    if brief.facts:
        steps = [step[0] for step in SequenceMatcher(None, words(request.edit), words(text)).get_opcodes()]
        if "delete" in steps or steps.count("replace") != len(brief.facts):
            yield Fault("does not swap one value for another", is_miss=False)


def without_avoided(brief: Brief) -> Brief:
    """With the values to drop struck out of the source, for when the model will not stop copying them."""
    source = brief.request.edit or ""
    for value in (value for values in brief.request.avoid.values() for value in values if as_truth(value) is None):
        for match in reversed(mentions(source, value)):
            source = _LEADS_IN.sub("", source[: match.start()]) + source[match.end() :]
    if source.strip() in ("", (brief.request.edit or "").strip()):
        return brief
    return replace(brief, request=brief.request.model_copy(update={"edit": source.strip()}), shows_avoided=False)


def exact_strings(text: str) -> list[str]:
    """Numbers, codes, addresses, handles, emoji, placeholders and names. The words of one name stay together."""
    named, found, end = set(names(text)), list[str](), -2
    for match in _CODE_OR_WORD.finditer(text):
        core = bare(match[0])
        is_name = not named.isdisjoint(re.findall(r"[^\W\d_]+", core))
        if is_name and match.start() == end + 1 and text[end] == " " and match[0].startswith(core):
            found[-1] += " " + core
        elif is_name or _IS_EXACT.search(core):
            found.append(core)
        end = match.end() if is_name and match[0].endswith(core) else -2
    return list(dict.fromkeys(found))
