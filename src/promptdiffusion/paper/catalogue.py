"""The fields, values and lengths a model knows, and checking a request against them."""

from collections.abc import Collection, Mapping

from pydantic import BaseModel, ConfigDict

from promptdiffusion.errors import PromptDiffusionError, closest
from promptdiffusion.metrics.matching import spelling
from promptdiffusion.request import Request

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
        """The domains that have all the fields that a resolved request sets or avoids."""
        return {
            name: domain
            for name, domain in self.domains.items()
            if all(pair[0] in domain.fields or pair == (DOMAIN_FIELD, name) for pair in request.attributes.items())
            and all(
                field in domain.fields or (field == DOMAIN_FIELD and name not in values)
                for field, values in request.avoid.items()
            )
        }

    def asking_for(self, domain: str) -> dict[str, str]:
        """The attribute that asks for a domain, if there is one. A user's table may have a column of that name."""
        is_selector = domain in self.fields.get(DOMAIN_FIELD, ()) and DOMAIN_FIELD not in self.domains[domain].fields
        return {DOMAIN_FIELD: domain} if is_selector else {}

    def stand_ins(self, request: Request) -> dict[str, str]:
        """The placeholder for each of a resolved request's fields whose value is new."""
        return {
            field: word
            for field, word in self.placeholders.items()
            if field in request.attributes and request.attributes[field] not in self.fields[field]
        }

    def resolve(self, request: Request, *, allow_unknown: bool = False) -> Request:
        """The request in the model's own spelling, or an error that names the nearest valid one."""
        if request.prompt or request.fill:
            raise PromptDiffusionError(
                "This model is of the paper's form, which reads no prompt and fills no gap; use the default model."
            )
        attributes: dict[str, str] = {}
        for given_field, given_value in request.attributes.items():
            field = self._field(given_field)
            remedy = None if allow_unknown or field in self.placeholders else ", or --allow-unknown to run it anyway"
            value = self._value(field, given_value, remedy)
            if attributes.setdefault(field, value) != value:
                raise PromptDiffusionError(f"The field {field!r} is given two values; keep one.")
        avoid, weights = self._avoided(request, attributes), self._weights(request, attributes)
        resolved = request.model_copy(update={"attributes": attributes, "avoid": avoid, "weights": weights})
        domains = self.domains_for(resolved)
        if not (domains or allow_unknown):
            belonging = "; ".join(f"{name}: {', '.join(domain.fields)}" for name, domain in self.domains.items())
            raise PromptDiffusionError(
                f"No domain has {' and '.join(attributes | avoid)} as given ({belonging}). "
                "Keep to one, or use --allow-unknown to run it anyway."
            )
        if request.pos and not any(domain.has_tags for domain in self.domains.values()):
            raise PromptDiffusionError("This model was trained without POS tags; leave them out, or give a length.")
        _check_length(request, (domains or self.domains).values())
        return resolved

    def _avoided(self, request: Request, attributes: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
        avoid: dict[str, tuple[str, ...]] = {}
        for given_field, values in request.avoid.items():
            field = self._field(given_field)
            avoid[field] = tuple(dict.fromkeys([*avoid.get(field, ()), *(self._value(field, v, "") for v in values)]))
            if attributes.get(field) in avoid[field]:
                raise PromptDiffusionError(f"{field}={attributes[field]} is both set and avoided; keep one.")
        return {field: values for field, values in avoid.items() if values}

    def _weights(self, request: Request, attributes: Mapping[str, str]) -> dict[str, float]:
        weights = {self._field(field): weight for field, weight in request.weights.items()}
        for field in weights.keys() - attributes.keys():
            raise PromptDiffusionError(f"{field!r} has a weight but no value; set it, as in --set {field}=VALUE.")
        return weights

    def _field(self, given: str) -> str:
        field = spelling(given, self.fields)
        if field is None:
            raise PromptDiffusionError(
                f"Unknown field {given[:50]!r}; did you mean {closest(given, self.fields, 1)}? "
                f"The fields are {', '.join(self.fields)}."
            )
        return field

    def _value(self, field: str, given: str, other_remedy: str | None) -> str:
        """With no `other_remedy`, a new value stands as it is."""
        value = spelling(given, self.fields[field])
        if value is None and other_remedy is not None:
            raise PromptDiffusionError(
                f"The model never saw {field}={given!r}; the closest known values are "
                f"{closest(given, self.fields[field])}. Use one{other_remedy}."
            )
        return value or given


def _check_length(request: Request, domains: Collection[Domain]) -> None:
    words = request.word_count
    fewest, most = min(domain.min_words for domain in domains), max(domain.max_words for domain in domains)
    if words is not None and not fewest <= words <= most:
        subject = f"A sequence of {words} POS tags" if request.pos else f"Length {words}"
        raise PromptDiffusionError(
            f"{subject} is outside this model's range of {fewest} to {most} words for such a text; "
            f"the nearest valid length is {min(max(words, fewest), most)}."
        )
