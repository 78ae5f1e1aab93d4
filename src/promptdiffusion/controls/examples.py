"""`examples` of a class, and a text to resemble (`like`, or the nearer end of a blend)."""

from collections.abc import Iterator

from promptdiffusion.controls.control import Brief, Fault
from promptdiffusion.metrics.overlap import is_copy

MOST_WORDS = 60  # of each that the prompt shows


def piece(brief: Brief) -> str:
    request, pieces = brief.request, []
    if request.examples:
        pieces.append(f"Write another one like these: {' | '.join(map(_shown, request.examples))}")
    if request.like:
        nearer = request.towards if request.towards and (request.share or 0) > 0.5 else request.like
        pieces.append(f"Write a new text on the subject of this one: {_shown(nearer)}")
    return " ".join(pieces)


def faults(text: str, brief: Brief) -> Iterator[Fault]:
    request = brief.request
    if any(is_copy(text, example) for example in request.examples):
        yield Fault("no copy of an example")
    if request.like and not request.towards and is_copy(text, request.like):
        yield Fault("copies the text to resemble", is_miss=False)


def _shown(text: str) -> str:
    return " ".join(text.split()[:MOST_WORDS])
