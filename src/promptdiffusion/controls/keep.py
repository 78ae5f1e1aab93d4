"""`keep`: words and phrases to write as they are spelt."""

import re
from collections.abc import Iterator

from promptdiffusion.controls.control import Brief, Fault
from promptdiffusion.metrics.matching import has_phrase


def piece(brief: Brief) -> str:
    return f"Use these words: {'; '.join(brief.request.keep)}." if brief.request.keep else ""


def faults(text: str, brief: Brief) -> Iterator[Fault]:
    for phrase in brief.request.keep:
        opens_sentence = has_phrase(re.sub(r"^|[.!?] ", " \0", text), f"\0{phrase[0].upper()}{phrase[1:]}")
        if not (has_phrase(text, phrase) or opens_sentence):
            yield Fault(f"keep {phrase}", lacks=phrase)
