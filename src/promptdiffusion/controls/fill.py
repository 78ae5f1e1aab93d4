"""`fill`: the model writes only what goes in the gaps, so the rest of the text stays as it was typed."""

import re
from collections import Counter
from collections.abc import Iterator

from promptdiffusion.controls.control import Brief, Fault
from promptdiffusion.metrics.diversity import words_said_twice
from promptdiffusion.metrics.overlap import rouge_l
from promptdiffusion.metrics.sentences import split_sentences
from promptdiffusion.request import GAP

BETWEEN_GAPS = " | "
RESTATED = 0.55  # ROUGE-L
_FRAGMENT = re.compile(
    r"^\S+(?: \S+)?$|\b(?:an?|the|and|but|or|so|that|because|when|whose|of|to|by|with|saying|is|was|his|my|their)\W*$"
)
_MISSING_SENTENCE = re.compile(rf"[.!?]\s+{GAP.pattern}(?=\s+[A-Z])")


def piece(brief: Brief) -> str:
    return f"Fill the gaps: {GAP.sub('___', _with_stops(brief.request.fill))}" if brief.request.fill else ""


def faults(text: str, brief: Brief) -> Iterator[Fault]:
    if brief.request.fill and GAP.search(text):
        yield Fault("a filling for each gap")
    elif brief.request.fill:
        sentences = Counter(split_sentences(text))
        given = Counter(split_sentences(GAP.sub(" ", brief.request.fill))) & sentences
        if any(rouge_l([new], [old])[0] >= RESTATED for new in sentences - given for old in given):
            yield Fault("restates a sentence of the text", is_miss=False)
        if lacks_a_sentence(brief.request.fill) and any(map(_FRAGMENT.search, sentences - given)):
            yield Fault("a whole sentence in the gap", is_miss=False)
        for word in sorted(words_said_twice(text) - words_said_twice(brief.request.fill)):
            yield Fault(f"says {word} twice", is_miss=False)


def filled(written: str, template: str) -> str:
    """The template as it is, unless there is one filling for each gap."""
    fillings = [filling.strip() for filling in written.split(BETWEEN_GAPS.strip())]
    if len(fillings) != len(GAP.findall(template)) or not all(fillings):
        return template
    template = _with_stops(template)
    return GAP.sub(lambda gap: _fitted(fillings.pop(0), template[gap.end() :]), template)


def lacks_a_sentence(template: str) -> bool:
    return bool(_MISSING_SENTENCE.search(template))


def _with_stops(template: str) -> str:
    """Unless it is shown a stop after a missing sentence, the model writes a fragment that runs into the next."""
    return _MISSING_SENTENCE.sub(r"\g<0>.", template)


def _fitted(filling: str, rest: str) -> str:
    """Without a closing mark of its own where the template has one, or goes on with the sentence."""
    if re.match(r"[.,;:!?]", rest):
        return filling.rstrip(".,;:!?") or filling
    return (filling.removesuffix(".") or filling) if re.match(r" +[a-z]", rest) else filling
