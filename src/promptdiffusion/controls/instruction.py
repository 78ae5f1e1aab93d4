"""`prompt`: a request in the user's own words."""

import re
from collections.abc import Iterator

from promptdiffusion.controls.control import Brief, Fault
from promptdiffusion.metrics.overlap import is_copy, words

ECHOED_WORDS = 3
_QUOTATION = re.compile(r"""(["\u201c].*?["\u201d]|(?<!\w)'.*?'(?!\w))""")
_HAS_A_SPEAKER = re.compile(r"\b(?:I|[Mm]y|me|[Ww]e|[Oo]ur)\b|: ")
# Only where "you" is surely the writer: not in "thank you", "can you write" or "why you should".
_TO_FIRST_PERSON = {
    r"\b(that|whether|if|while|when|because) you\b(?!['\u2019]re)": r"\1 I",
    r"\bI are\b": "I am",
    r"\bI were\b": "I was",
    r"(?<![Tt]hank) you (?=(?:an?|the|his|her|their) )": " me ",
    r"\byour\b": "my",
    r"\byourself\b": "myself",
}


def in_first_person(prompt: str) -> str:
    """In "Ask whether your car is ready" the car is the writer's, but the model would copy "your car"."""
    parts = _QUOTATION.split(prompt)
    if any(map(_HAS_A_SPEAKER.search, parts[::2])):
        return prompt  # with an "I" in it, or words to pass on, "you" is somebody else
    for pattern, replacement in _TO_FIRST_PERSON.items():
        parts[::2] = [re.sub(pattern, replacement, part) for part in parts[::2]]
    return "".join(parts)


def piece(brief: Brief) -> str:
    return f"Request: {brief.request.prompt}" if brief.request.prompt and not brief.request.edit else ""


def faults(text: str, brief: Brief) -> Iterator[Fault]:
    prompt = brief.request.prompt
    if prompt and (is_copy(text, prompt) or words(text)[:ECHOED_WORDS] == words(prompt)[:ECHOED_WORDS]):
        yield Fault("echoes the prompt", is_miss=False)
