"""What a user asks for, and what comes back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator, model_validator

from promptdiffusion.errors import PromptDiffusionError, closest, first_line

# Universal POS tags. A model's skeleton is trained on this order.
POS_TAGS = (
    *("ADJ", "ADP", "ADV", "AUX", "CCONJ", "DET", "INTJ", "NOUN", "NUM"),
    *("PART", "PRON", "PROPN", "PUNCT", "SCONJ", "SYM", "VERB", "X"),
)
MAX_EXAMPLES = 8
MAX_EXAMPLE_CHARACTERS = 10_000
MAX_VALUE_CHARACTERS = 200


class Request(BaseModel):
    """One text's controls. All are optional, and they combine."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True)

    attributes: dict[str, str] = {}
    only: bool = False  # state these attributes and no others
    examples: tuple[str, ...] = ()  # texts of the class
    like: str | None = None  # a text on the subject
    length: int | None = None  # in words; punctuation marks count
    pos: tuple[str, ...] | None = None

    def __init__(self, /, **controls: Any) -> None:
        try:
            super().__init__(**controls)
        except ValidationError as error:
            raise PromptDiffusionError(first_line(error)) from None

    @classmethod
    def parse(cls, request: "Request | Mapping[str, Any]") -> "Request":
        """Build a request from a mapping, with a one-line error if it is wrong."""
        if isinstance(request, Request):
            return request
        if not isinstance(request, Mapping):
            raise PromptDiffusionError('A request must be an object such as {"attributes": {"food": "Italian"}}.')
        return cls(**{str(key): value for key, value in request.items()})

    @property
    def word_count(self) -> int | None:
        return len(self.pos) if self.pos else self.length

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

    @field_validator("attributes", mode="before")
    @classmethod
    def _yes_or_no(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        return {key: ("no", "yes")[value] if isinstance(value, bool) else value for key, value in given.items()}

    @field_validator("attributes")
    @classmethod
    def _usable_values(cls, attributes: dict[str, str]) -> dict[str, str]:
        for field, value in attributes.items():
            if not 0 < len(value) <= MAX_VALUE_CHARACTERS:
                raise ValueError(f"give {field[:50]!r} a value of 1 to {MAX_VALUE_CHARACTERS} characters.")
        return attributes

    @field_validator("examples", mode="before")
    @classmethod
    def _one_example(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @field_validator("examples")
    @classmethod
    def _usable_examples(cls, examples: tuple[str, ...]) -> tuple[str, ...]:
        if len(examples) > MAX_EXAMPLES:
            raise ValueError(f"{len(examples)} are too many; give at most {MAX_EXAMPLES}.")
        if not all(0 < len(example) <= MAX_EXAMPLE_CHARACTERS for example in examples):
            raise ValueError(f"one is empty or too long; give 1 to {MAX_EXAMPLE_CHARACTERS:,} characters.")
        return examples

    @field_validator("like")
    @classmethod
    def _usable_like(cls, like: str) -> str:
        if not 0 < len(like) <= MAX_EXAMPLE_CHARACTERS:
            raise ValueError(f"the text is empty or too long; give 1 to {MAX_EXAMPLE_CHARACTERS:,} characters.")
        return like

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
        return self


@dataclass(frozen=True)
class Result:
    text: str
    seed: int  # this text's own seed
    request: Request


class TextGenerator(Protocol):
    """All that the benchmarks need of a system."""

    def write(self, requests: Sequence[Request], seeds: Sequence[int]) -> list[str]: ...
