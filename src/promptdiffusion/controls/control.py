"""What all controls share."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from promptdiffusion.request import Request

Classes = Mapping[str, Collection[str]]  # by field: the values that a text shows and does not state

LABEL_FIELDS = ("label", "class", "intent")
SUBJECT_FIELD = "topic"


@dataclass(frozen=True)
class Brief:
    """A request, with its attributes sorted into the classes that a text belongs to and the facts that it states."""

    request: Request
    labels: dict[str, str]
    facts: dict[str, str]
    shows_avoided: bool = True  # whether the prompt names the values that an edit must drop
    private: tuple[str, ...] = ()  # the names and numbers of examples that the user did not choose

    @classmethod
    def of(cls, request: Request, classes: Classes) -> "Brief":
        given = {field: value for field, value in request.attributes.items() if request.weights.get(field, 1)}
        labels = {field: value for field, value in given.items() if value in classes.get(field, ())}
        others = [field.lower() for field in given if field not in labels]
        if others and SUBJECT_FIELD in labels:
            del labels[SUBJECT_FIELD]  # among facts, as in a table of courses, it is one of them
        naming = (*LABEL_FIELDS, SUBJECT_FIELD, *(("category", "tag") if request.examples else ()))
        if len(others) == 1 and others[0] in naming:
            labels = given
        return cls(request, labels, {field: value for field, value in given.items() if field not in labels})

    @property
    def may_invent(self) -> bool:
        return self.request.only is False

    @property
    def given_words(self) -> str:
        """All that the user said, which a text may repeat."""
        request = self.request
        facts = (f"{field} {in_words(field)} {value}" for field, value in (self.facts | self.labels).items())
        own = (request.prompt, request.like, request.towards, request.edit, request.fill)
        return " ; ".join([*facts, *request.keep, *filter(None, own)])


class Fault(NamedTuple):
    """A draft with a miss is never given out. Any other fault only makes another draft preferable."""

    description: str
    is_miss: bool = True
    lacks: str = ""  # the exact string whose presence would mend it

    @property
    def is_repeat(self) -> bool:
        return self.description.startswith("repeats")


class Control(Protocol):
    def piece(self, brief: Brief, /) -> str:
        """Its part of the prompt; empty if the request does not use it."""

    def faults(self, text: str, brief: Brief, /) -> Iterator[Fault]: ...


def in_words(name: str) -> str:
    """`priceRange`, `price_range` and `Price Range` are all `price range`."""
    return " ".join(re.sub(r"(?<=[a-z]{2})(?=[A-Z])|_", " ", name).lower().split())
