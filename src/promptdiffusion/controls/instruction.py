"""`prompt`: a request in the user's own words."""

from collections.abc import Iterator

from promptdiffusion.controls.control import Brief, Fault
from promptdiffusion.metrics.overlap import is_copy, words

ECHOED_WORDS = 3


def piece(brief: Brief) -> str:
    return f"Request: {brief.request.prompt}" if brief.request.prompt and not brief.request.edit else ""


def faults(text: str, brief: Brief) -> Iterator[Fault]:
    prompt = brief.request.prompt
    if prompt and (is_copy(text, prompt) or words(text)[:ECHOED_WORDS] == words(prompt)[:ECHOED_WORDS]):
        yield Fault("echoes the prompt", is_miss=False)
