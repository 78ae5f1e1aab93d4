"""What a user asks for, and what comes back."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Protocol

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from promptdiffusion.errors import PromptDiffusionError, closest, first_line

# Universal POS tags. A model's skeleton is trained on this order.
POS_TAGS = (
    *("ADJ", "ADP", "ADV", "AUX", "CCONJ", "DET", "INTJ", "NOUN", "NUM"),
    *("PART", "PRON", "PROPN", "PUNCT", "SCONJ", "SYM", "VERB", "X"),
)
GAP = re.compile(r"_{3,}")
MAX_ATTRIBUTES, MAX_EXAMPLES = 40, 8
MAX_EXAMPLE_CHARACTERS = 10_000
MAX_VALUE_CHARACTERS = 200
MAX_PHRASES, MAX_AVOIDED, MAX_WEIGHT, MAX_BLEND_POINTS = 4, 8, 5, 101

Share = Annotated[float, Field(ge=0, le=1)]


class Request(BaseModel):
    """One text's controls. All are optional, and they combine."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True)

    prompt: str | None = None  # what to write, in the user's own words; with `edit`, how to change the text
    attributes: dict[str, str] = {}
    only: bool | None = None  # state these attributes and no others; None leaves it to the model
    examples: tuple[str, ...] = ()  # texts of the class
    like: str | None = None  # a text on the subject
    length: int | None = None  # in words; punctuation marks count
    pos: tuple[str, ...] | None = None
    keep: tuple[str, ...] = ()  # phrases to write word for word
    avoid: dict[str, tuple[str, ...]] = {}
    weights: dict[str, Annotated[float, Field(ge=0, le=MAX_WEIGHT)]] = {}  # of attributes; 1 is as usual
    edit: str | None = None  # a text to start from
    strength: Share | None = None  # of the edit: 0 stays close, 1 is free
    towards: str | None = None  # a text to blend with `like`
    share: Share | None = None  # of `towards` in the blend
    fill: str | None = None  # a text with gaps, each written as ___

    def __init__(self, /, **controls: Any) -> None:
        try:
            super().__init__(**controls)
        except ValidationError as error:
            raise PromptDiffusionError(first_line(error)) from None

    @classmethod
    def parse(cls, request: "Request | Mapping[str, Any] | str") -> "Request":
        """Build a request from a mapping or a plain prompt, with a one-line error if it is wrong."""
        if isinstance(request, Request):
            return request
        if isinstance(request, str):
            return cls(prompt=request)
        if not isinstance(request, Mapping):
            raise PromptDiffusionError('A request must be a prompt, or an object such as {"attributes": {"a": "b"}}.')
        return cls(**{str(key): value for key, value in request.items()})

    @property
    def word_count(self) -> int | None:
        return len(self.pos) if self.pos else self.length

    @property
    def texts(self) -> tuple[str, ...]:
        """The user's own texts that the model reads."""
        return tuple(filter(None, (self.like, self.towards, self.edit, *self.examples)))

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: dict[str, Any]) -> dict[str, Any]:
        lowered = {str(key).strip().lower(): value for key, value in given.items()}
        if len(lowered) < len(given):
            raise ValueError("A request key is given twice; keep one.")
        for key in lowered.keys() - cls.model_fields.keys():
            raise ValueError(
                f"Unknown request key {key[:50]!r}; did you mean {closest(key, cls.model_fields, 1)}? "
                'A field goes inside attributes, as in {"attributes": {"food": "Italian"}}.'
            )
        return {key: value for key, value in lowered.items() if value is not None}

    @field_validator("*", mode="before")
    @classmethod
    def _no_missing_number(cls, given: Any) -> Any:
        """An empty cell of a DataFrame would be read as the word "nan"."""
        if _holds_nan(given):
            raise ValueError("a value is NaN; leave it out.")
        return given

    @field_validator("attributes", mode="before")
    @classmethod
    def _yes_or_no(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        return {key: _in_words(value) for key, value in given.items()}

    @field_validator("avoid", mode="before")
    @classmethod
    def _one_value(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        return {key: [*map(_in_words, own if isinstance(own, list | tuple) else [own])] for key, own in given.items()}

    @field_validator("avoid")
    @classmethod
    def _few_avoided(cls, avoid: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        values = [value for own in avoid.values() for value in own]
        if len(values) > MAX_AVOIDED or not all(0 < len(value) <= MAX_VALUE_CHARACTERS for value in values):
            raise ValueError(f"give at most {MAX_AVOIDED} values, each of 1 to {MAX_VALUE_CHARACTERS} characters.")
        return avoid

    @field_validator("keep")
    @classmethod
    def _usable_phrases(cls, given: tuple[str, ...]) -> tuple[str, ...]:
        phrases = tuple(dict.fromkeys(map(_one_line, given)))
        if not all(phrases) or len(phrases) > MAX_PHRASES or sum(map(len, phrases)) > MAX_VALUE_CHARACTERS:
            raise ValueError(
                f"give at most {MAX_PHRASES} phrases, none empty, of up to {MAX_VALUE_CHARACTERS} characters together."
            )
        return phrases

    @field_validator("attributes")
    @classmethod
    def _usable_values(cls, attributes: dict[str, str]) -> dict[str, str]:
        if len(attributes) > MAX_ATTRIBUTES:
            raise ValueError(f"{len(attributes)} are too many; give at most {MAX_ATTRIBUTES}.")
        for field, value in attributes.items():
            if not 0 < len(_one_line(field)) <= MAX_VALUE_CHARACTERS:
                raise ValueError(f"give {value[:50]!r} a field name of 1 to {MAX_VALUE_CHARACTERS} characters.")
            if not 0 < len(value) <= MAX_VALUE_CHARACTERS:
                raise ValueError(f"give {field[:50]!r} a value of 1 to {MAX_VALUE_CHARACTERS} characters.")
        return {field: _one_line(value) for field, value in attributes.items()}

    @field_validator("examples", "keep", mode="before")
    @classmethod
    def _one_text(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @field_validator("examples")
    @classmethod
    def _usable_examples(cls, examples: tuple[str, ...]) -> tuple[str, ...]:
        if len(examples) > MAX_EXAMPLES:
            raise ValueError(f"{len(examples)} are too many; give at most {MAX_EXAMPLES}.")
        if not all(0 < len(example) <= MAX_EXAMPLE_CHARACTERS for example in examples):
            raise ValueError(f"one is empty or too long; give 1 to {MAX_EXAMPLE_CHARACTERS:,} characters.")
        return examples

    @field_validator("prompt", "like", "edit", "towards", "fill")
    @classmethod
    def _usable_text(cls, text: str) -> str:
        if not 0 < len(text) <= MAX_EXAMPLE_CHARACTERS:
            raise ValueError(f"the text is empty or too long; give 1 to {MAX_EXAMPLE_CHARACTERS:,} characters.")
        _one_line(text)
        return text

    @field_validator("pos", mode="before")
    @classmethod
    def _split_tags(cls, given: Any) -> Any:
        return given.replace(",", " ").split() if isinstance(given, str) else given

    @field_validator("pos")
    @classmethod
    def _known_tags(cls, given: tuple[str, ...]) -> tuple[str, ...]:
        tags = tuple(tag.upper() for tag in given)
        if not tags:
            raise ValueError("the sequence is empty; give tags such as PROPN AUX DET ADJ NOUN PUNCT.")
        for tag in tags:
            if tag not in POS_TAGS:
                raise ValueError(f"{tag[:50]!r} is not a POS tag; did you mean {closest(tag, POS_TAGS, 1)}?")
        return tags

    @model_validator(mode="after")
    def _controls_agree(self) -> "Request":
        if self.pos and self.length not in (None, len(self.pos)):
            raise ValueError(
                f"Length {self.length} is at odds with the {len(self.pos)} POS tags; "
                f"use length {len(self.pos)} or leave it out."
            )
        if self.only and not self.attributes:
            raise ValueError("'only' limits a text to its attributes, but none are set; set some.")
        if self.edit and (self.like or self.pos):
            raise ValueError("An edit follows its own text; leave out 'like' and 'pos'.")
        if self.fill and (self.edit or self.like or self.word_count or not GAP.search(self.fill)):
            raise ValueError("'fill' is a text with gaps; mark each as ___, and leave out edit, like, length and pos.")
        if self.strength is not None and not self.edit:
            raise ValueError("'strength' is that of an edit; give the text as 'edit', or leave it out.")
        if (self.towards and not self.like) or (self.share is not None and not self.towards):
            raise ValueError("A blend runs from one text to another; give both 'like' and 'towards'.")
        return self


def blend_requests(first: str, second: str, points: int) -> list[Request]:
    if not 2 <= points <= MAX_BLEND_POINTS:
        raise PromptDiffusionError(f"A blend has 2 to {MAX_BLEND_POINTS} points, not {points}; ask for that many.")
    return [Request(like=first, towards=second, share=round(point / (points - 1), 3)) for point in range(points)]


def _holds_nan(given: Any, depth: int = 2) -> bool:
    given = given.tolist() if hasattr(given, "tolist") else given  # an array or a Series
    if depth and isinstance(given, Mapping | list | tuple | set):
        return any(_holds_nan(item, depth - 1) for item in (given.values() if isinstance(given, Mapping) else given))
    return isinstance(given, float) and math.isnan(given)


def _in_words(value: object) -> object:
    return ("no", "yes")[value] if isinstance(value, bool) else value


def _one_line(text: str) -> str:
    """For words that go into a text, which is one line of the output."""
    if any("\ud800" <= sign <= "\udfff" or not (sign >= " " or sign.isspace()) for sign in text):
        raise ValueError(f"{text[:50]!r} holds a control character; remove it.")
    return " ".join(text.split())


@dataclass(frozen=True)
class Result:
    text: str
    seed: int  # this text's own seed
    request: Request
    misses: tuple[str, ...] = ()  # the controls that it fails, if it was verified
    run_seed: int = 0  # pass it as `seed` to repeat the run, also where none was given
    index: int = 0  # its place in the run: its request's, times n, plus its own among that request's texts

    @property
    def is_withheld(self) -> bool:
        """No draft met the request, so there is no text, and `misses` says why."""
        return bool(self.misses) and not self.text

    @property
    def is_unchanged(self) -> bool:
        """It is an edit's own source, as when no draft passed the checks."""
        return self.text == self.request.edit

    @property
    def failure(self) -> str:
        return f"No draft met the request ({'; '.join(self.misses)[:300]}); loosen it, or try another seed."


class TextGenerator(Protocol):
    """All that the benchmarks need of a system."""

    def write(self, requests: Sequence[Request], seeds: Sequence[int]) -> list[str]: ...
