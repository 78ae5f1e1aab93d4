"""The one exception for bad input, and help with wording it."""

import difflib
from collections.abc import Iterable, Sequence
from typing import Any

from pydantic import ValidationError


class PromptDiffusionError(ValueError):
    """A problem the user can fix. The message is one line: the cause, then the remedy."""


class UnmetRequestError(PromptDiffusionError):
    """No draft met a request. `results` holds the run's other texts."""

    def __init__(self, message: str, results: Sequence[Any] = ()) -> None:
        super().__init__(message)
        self.results = list(results)


def closest(word: str, known: Iterable[str], count: int = 3) -> str:
    """The known words nearest to `word`, best first, quoted for a message."""
    spellings = {candidate.casefold(): candidate for candidate in known}
    matches = difflib.get_close_matches(word.casefold()[:100], spellings, n=count, cutoff=0)
    return ", ".join(repr(spellings[match]) for match in matches)


def first_line(error: BaseException) -> str:
    """A library's error, cut down to fit in one of ours."""
    if isinstance(error, ValidationError):
        problem = error.errors()[0]
        place = ".".join(str(part) for part in problem["loc"])
        message = problem["msg"].removeprefix("Value error, ")
        return f"{place}: {message}" if place else message
    return (str(error).strip().splitlines() or [type(error).__name__])[0]
