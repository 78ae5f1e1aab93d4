"""The fields, values and lengths a model knows, and checking a request against them."""

import re
import unicodedata
from collections.abc import Collection

from pydantic import BaseModel, ConfigDict

from promptdiffusion.errors import PromptDiffusionError, closest
from promptdiffusion.prompts.request import Request

DOMAIN_FIELD = "domain"


class Domain(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    fields: tuple[str, ...]
    has_records: bool  # its texts list facts, where the others' have one class
    min_words: int
    max_words: int
    has_tags: bool = True  # whether it was trained on POS tags


class Catalogue(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    fields: dict[str, tuple[str, ...]]
    domains: dict[str, Domain]
    placeholders: dict[str, str]  # by field: the word that stands in for a value the model never saw

    def domains_for(self, request: Request) -> dict[str, Domain]:
        """The domains that have all of a resolved request's attributes."""
        return {
            name: domain
            for name, domain in self.domains.items()
            if all(pair[0] in domain.fields or pair == (DOMAIN_FIELD, name) for pair in request.attributes.items())
        }

    def stand_ins(self, request: Request) -> dict[str, str]:
        """The placeholder for each of a resolved request's fields whose value is new."""
        return {
            field: word
            for field, word in self.placeholders.items()
            if field in request.attributes and request.attributes[field] not in self.fields[field]
        }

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
        resolved = request.model_copy(update={"attributes": attributes})
        domains = self.domains_for(resolved)
        if not (domains or allow_unknown):
            belonging = "; ".join(f"{name}: {', '.join(domain.fields)}" for name, domain in self.domains.items())
            raise PromptDiffusionError(
                f"No domain has {' and '.join(attributes)} as given ({belonging}). "
                "Keep to one, or use --allow-unknown to run it anyway."
            )
        if request.pos and not any(domain.has_tags for domain in self.domains.values()):
            raise PromptDiffusionError("This model was trained without POS tags; leave them out, or give a length.")
        _check_length(request, (domains or self.domains).values())
        return resolved


def _check_length(request: Request, domains: Collection[Domain]) -> None:
    words = request.word_count
    fewest, most = min(domain.min_words for domain in domains), max(domain.max_words for domain in domains)
    if words is not None and not fewest <= words <= most:
        subject = f"A sequence of {words} POS tags" if request.pos else f"Length {words}"
        raise PromptDiffusionError(
            f"{subject} is outside this model's range of {fewest} to {most} words for such a text; "
            f"the nearest valid length is {min(max(words, fewest), most)}."
        )


def _spelling(given: str, known: Collection[str]) -> str | None:
    """Signs count first, so that the labels `1` and `-1` stay apart."""
    if given in known:
        return given
    for key in (lambda name: "".join(name.casefold().split()), _key):
        if found := [candidate for candidate in known if key(candidate) == key(given)]:
            return found[0] if len(found) == 1 else None
    return None


def _key(name: str) -> str:
    """Equal for `eatType` and `eat_type`, and for `Café` and `cafe`."""
    return re.sub(r"\b-\b|[\s_\u0300-\u036f]", "", unicodedata.normalize("NFKD", name).casefold())
