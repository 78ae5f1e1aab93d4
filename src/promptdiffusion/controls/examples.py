"""`examples` of a class, a text to resemble (`like`), and the two ends of a blend, which are shown as examples."""

from collections.abc import Iterator

from promptdiffusion.controls.control import Brief, Fault
from promptdiffusion.metrics.matching import has_phrase
from promptdiffusion.metrics.overlap import is_copy
from promptdiffusion.request import Request

MOST_WORDS = 60  # of each that the prompt shows


def piece(brief: Brief) -> str:
    request, pieces = brief.request, []
    if shown := _examples(request):
        pieces.append(f"Write another one like these: {' | '.join(map(_shown, shown))}")
    if request.like and not request.towards:
        pieces.append(f"Write a new text on the subject of this one: {_shown(request.like)}")
    return " ".join(pieces)


def faults(text: str, brief: Brief) -> Iterator[Fault]:
    request = brief.request
    if request.towards and any(is_copy(text, end) for end in _examples(request)):
        yield Fault("copies an end of the blend", is_miss=False)
    if any(is_copy(text, example) for example in request.examples):
        yield Fault("no copy of an example")
    if any(has_phrase(text, detail) for detail in brief.private):
        yield Fault("no name or number from the table")
    if request.like and not request.towards and is_copy(text, request.like):
        yield Fault("copies the text to resemble", is_miss=False)


def _examples(request: Request) -> tuple[str, ...]:
    return (*request.examples, request.like, request.towards) if request.like and request.towards else request.examples


def _shown(text: str) -> str:
    return " ".join(text.split()[:MOST_WORDS])
