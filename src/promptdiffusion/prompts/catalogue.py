"""The fields, values and lengths a model knows, and checking a request against them."""

import re
import unicodedata
from collections.abc import Iterable

from pydantic import BaseModel, ConfigDict

from promptdiffusion.errors import PromptDiffusionError, closest
from promptdiffusion.prompts.request import Request


class Catalogue(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    fields: dict[str, tuple[str, ...]]
    min_words: int
    max_words: int

    def resolve(self, request: Request, *, allow_unknown: bool = False) -> Request:
        """The request in the model's own spelling, or an error that names the nearest valid one."""
        attributes: dict[str, str] = {}
        for given_field, given_value in request.attributes.items():
            field = _spelling(given_field, self.fields)
            if field is None:
                raise PromptDiffusionError(
                    f"Unknown field {given_field[:50]!r}; did you mean {closest(given_field, self.fields, 1)}? "
                    f"The fields are {', '.join(self.fields)}."
                )
            value = _spelling(given_value, self.fields[field])
            if value is None and not allow_unknown:
                raise PromptDiffusionError(
                    f"The model never saw {field}={given_value!r}; the closest known values are "
                    f"{closest(given_value, self.fields[field])}. Use one, or --allow-unknown to run it anyway."
                )
            if attributes.setdefault(field, value or given_value) != (value or given_value):
                raise PromptDiffusionError(f"The field {field!r} is given two values; keep one.")
        self._check_length(request)
        return request.model_copy(update={"attributes": attributes})

    def _check_length(self, request: Request) -> None:
        words = request.word_count
        if words is not None and not self.min_words <= words <= self.max_words:
            subject = f"A sequence of {words} POS tags" if request.pos else f"Length {words}"
            raise PromptDiffusionError(
                f"{subject} is outside this model's range of {self.min_words} to {self.max_words} words; "
                f"the nearest valid length is {min(max(words, self.min_words), self.max_words)}."
            )


def _spelling(given: str, known: Iterable[str]) -> str | None:
    wanted = _key(given)
    return next((candidate for candidate in known if _key(candidate) == wanted), None)


def _key(name: str) -> str:
    """Equal for `eatType` and `eat_type`, and for `Café` and `cafe`."""
    return re.sub(r"[\s_\-\u0300-\u036f]", "", unicodedata.normalize("NFKD", name).casefold())
