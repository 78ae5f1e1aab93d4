"""Checking a request against what a model of the default form can do. Any field and any value will do."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from promptdiffusion.controls import rewrite
from promptdiffusion.controls.length import FEWEST_WORDS, MOST_WORDS
from promptdiffusion.errors import PromptDiffusionError, closest
from promptdiffusion.metrics.matching import spelling
from promptdiffusion.request import Request

MOST_PROMPT_WORDS = 200


@dataclass(frozen=True)
class OpenCatalogue:
    fields: dict[str, tuple[str, ...]]  # the classes that the model knows by name
    closed: Collection[str] = ()  # those fields whose values are a table's labels, so that another is a slip

    def resolve(self, request: Request, *, allow_unknown: bool = False) -> Request:
        """The request with its classes in the model's own spelling, or an error that says what to change."""
        attributes: dict[str, str] = {}
        for pair in request.attributes.items():
            field, value = self._spelt(*pair, allow_unknown)
            if attributes.setdefault(_among(field, attributes), value) != value:
                raise PromptDiffusionError(f"The field {field!r} is given two values; keep one.")
        avoid: dict[str, tuple[str, ...]] = {}
        for pair in ((field, value) for field, values in request.avoid.items() for value in values):
            field, value = self._spelt(*pair, allow_unknown)
            field = _among(field, attributes)
            if attributes.get(field, "").casefold() == value.casefold():
                raise PromptDiffusionError(f"{field}={value} is both set and avoided; keep one.")
            avoid[field] = (*avoid.get(field, ()), value)
        weights = {_among(field, attributes): weight for field, weight in request.weights.items()}
        for field in weights.keys() - attributes.keys():
            raise PromptDiffusionError(f"{field!r} has a weight but no value; set it, as in --set {field}=VALUE.")
        _check_sizes(request)
        return request.model_copy(update={"attributes": attributes, "avoid": avoid, "weights": weights})

    def _spelt(self, field: str, value: str, allow_unknown: bool) -> tuple[str, str]:
        known = spelling(field, self.fields)
        if known and (label := spelling(value, self.fields[known])):
            return known, label
        if known and known in self.closed and not allow_unknown:
            raise PromptDiffusionError(
                f"The model never saw {known}={value!r}; the closest known values are "
                f"{closest(value, self.fields[known])}. Use one, or --allow-unknown to run it anyway."
            )
        return field, value


def _among(field: str, fields: Iterable[str]) -> str:
    return next((other for other in fields if other.casefold() == field.casefold()), field)


def _check_sizes(request: Request) -> None:
    if (words := request.word_count) is not None and not FEWEST_WORDS <= words <= MOST_WORDS:
        subject = f"A sequence of {words} POS tags" if request.pos else f"Length {words}"
        raise PromptDiffusionError(
            f"{subject} is outside this model's range of {FEWEST_WORDS} to {MOST_WORDS} words; "
            f"the nearest valid length is {min(max(words, FEWEST_WORDS), MOST_WORDS)}."
        )
    for name, text in {"prompt": request.prompt, "text to fill": request.fill}.items():
        if len((text or "").split()) > MOST_PROMPT_WORDS:
            raise PromptDiffusionError(f"The {name} has over {MOST_PROMPT_WORDS} words; shorten it.")
    if request.edit and rewrite.is_whole(request) and len(request.edit.split()) > rewrite.MOST_WORDS:
        raise PromptDiffusionError(
            f"With a length, a value to avoid or a phrase to add, a text may have {rewrite.MOST_WORDS} words; split it."
        )
