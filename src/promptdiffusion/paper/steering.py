"""Weights, values to avoid and blends. Each is a shift along the difference between two prompts."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from promptdiffusion.paper.catalogue import Catalogue
from promptdiffusion.paper.prompt import Prompt
from promptdiffusion.request import Request

# A shift away from a value that nothing replaces also weakens the attributes that are set, so it is smaller.
REPLACING, AVOIDING = 1.0, 0.5
HALFWAY = 0.5


class Shift(NamedTuple):
    towards: Prompt
    away: Prompt
    amount: float  # in units of the guidance scale


NO_SHIFT = Shift(Prompt(), Prompt(), 0.0)


def with_implied_domain(request: Request, catalogue: Catalogue) -> Request:
    """To avoid Italian food is to ask for a restaurant. Without this, the text would avoid restaurants."""
    domains = catalogue.domains_for(request)
    if request.avoid and not request.attributes and len(domains) == 1:
        return request.model_copy(update={"attributes": catalogue.asking_for(*domains)})
    return request


def shifts(request: Request) -> Iterator[Shift]:
    def with_attributes(attributes: Mapping[str, str]) -> Prompt:
        return Prompt.of(request.model_copy(update={"attributes": attributes}))

    attributes, prompt = request.attributes, Prompt.of(request)
    for field, weight in request.weights.items():
        yield Shift(prompt, with_attributes({f: value for f, value in attributes.items() if f != field}), weight - 1)
    for field, values in request.avoid.items():
        amount = REPLACING if field in attributes or request.edit else AVOIDING
        for value in values:
            yield Shift(prompt, with_attributes(attributes | {field: value}), amount / len(values))
    if request.towards:
        share = HALFWAY if request.share is None else request.share
        yield Shift(replace(prompt, like=request.towards), prompt, share)
