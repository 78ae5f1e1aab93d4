"""`length` and `pos`. The decoder is also told, at every token, how many words are left and which tags come next."""

from collections.abc import Iterator

from promptdiffusion.controls.control import Brief, Fault
from promptdiffusion.metrics.matching import LENGTH_TOLERANCE, count_words

FEWEST_WORDS, MOST_WORDS = 3, 82


def piece(brief: Brief) -> str:
    return f"Write {brief.request.word_count} words." if brief.request.word_count else ""


def faults(text: str, brief: Brief) -> Iterator[Fault]:
    wanted = brief.request.word_count
    if wanted and (error := abs(count_words(text) - wanted)):
        yield Fault(f"length {wanted}", is_miss=error > LENGTH_TOLERANCE)
