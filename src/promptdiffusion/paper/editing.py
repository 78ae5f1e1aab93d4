"""An edit: the prompt that it is denoised under, and what its strength sets."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from promptdiffusion.diffusion.schedules import Schedule
from promptdiffusion.model.layers import normalise
from promptdiffusion.paper.catalogue import Catalogue
from promptdiffusion.paper.facts import facts_of, is_stated_in_words
from promptdiffusion.paper.latent_reader import PLAN_LOG_SNR
from promptdiffusion.request import Request
from promptdiffusion.settings import Sampling

STRENGTHS = {"reword prose": 0.2, "change a fact": 0.4, "drop a fact": 0.7, "other": 0.5}
WORDED_BELOW = 0.3  # the strength up to which the decoder sees the source's wording
RECORD_TEMPERATURE, PROSE_TEMPERATURE = 0.3, 0.6
LEAST_REPEAT_PENALTY = 3.0  # steering exaggerates the new value, which would be written over and over
MOST_CLASSES = 4  # if an edit is to steer away from all the others; each costs two passes a step
GIST_CURVE = 0.8  # gives 0.57 of the gist at the usual strength. With 0.65, too few reviews flip.
PURE_NOISE = -12.0


@dataclass(frozen=True)
class Edit:
    strength: float
    is_record: bool

    @classmethod
    def of(cls, request: Request, catalogue: Catalogue) -> "Edit":
        has_changes = bool(request.attributes or request.avoid)
        domains = catalogue.domains_for(request).values()
        is_record = all(domain.has_records for domain in domains)
        if not has_changes and not is_record:
            fields = dict(facts_of(request.edit or "", catalogue)).keys()
            is_record = len(fields) > 2 and not fields.isdisjoint(catalogue.placeholders)  # prose has some too
        if is_record:
            kind = "drop a fact" if request.avoid else "change a fact" if request.attributes else "other"
        else:
            kind = "other" if has_changes or request.length else "reword prose"
        return cls(STRENGTHS[kind] if request.strength is None else request.strength, is_record)

    def in_full(self, request: Request, catalogue: Catalogue) -> Request:
        """With the source's other facts to keep, and the values that the changes replace to avoid."""
        facts = facts_of(request.edit or "", catalogue) if self.is_record else []
        avoid = dict(request.avoid)
        for field, value in request.attributes.items():
            old, known = [own for own_field, own in facts if own_field == field], catalogue.fields[field]
            if not is_stated_in_words(field, value, catalogue) and len(known) <= MOST_CLASSES:
                old = [*known]
            avoid[field] = tuple(dict.fromkeys(own for own in (*avoid.get(field, ()), *old) if own != value))
        kept = {field: value for field, value in reversed(facts) if value not in avoid.get(field, ())}
        attributes = request.attributes if request.only else kept | request.attributes
        # With nothing else to go by, a strong edit would lose the subject.
        like = None if attributes or avoid else request.edit
        return request.model_copy(update={"attributes": attributes, "avoid": avoid, "like": like})

    def sampling(self, usual: Sampling) -> Sampling:
        changes = {
            "temperature": min(usual.temperature, RECORD_TEMPERATURE if self.is_record else PROSE_TEMPERATURE),
            "plan_log_snr": max(PLAN_LOG_SNR),  # it is a real text's, so it is followed closely
            "repeat_penalty": max(usual.repeat_penalty, LEAST_REPEAT_PENALTY),
            "closeness": max(1 - self.strength / WORDED_BELOW, 0.0),
        }
        return usual.model_copy(update=changes)

    def levels(self, schedule: Schedule, steps: int) -> Tensor:
        """One step from pure noise to the noised source, then this strength's share of the usual steps."""
        count = max(math.ceil(steps * self.strength), 1)
        levels = schedule(self.strength * torch.arange(count, 0, -1, dtype=torch.float64) / count)
        return torch.cat([levels.new_tensor([PURE_NOISE]), levels])

    def with_subject(self, z0: Tensor, source: Tensor, gist_vectors: int) -> Tensor:
        """The noise that frees a class also loses the subject, so prose gets part of its source's gist back.

        A record's gist would bring the old value back with it.
        """
        is_gist = torch.arange(z0.shape[1], device=z0.device) >= z0.shape[1] - gist_vectors
        share = (1 - self.strength) ** GIST_CURVE
        return z0 if self.is_record else normalise(z0.lerp(source, share * is_gist[:, None]))


def loses_name(request: Request, catalogue: Catalogue) -> bool:
    """A plan cannot spell a name that the model never saw."""
    edit = Edit.of(request, catalogue)
    return (
        edit.is_record and "name" in catalogue.placeholders.keys() - edit.in_full(request, catalogue).attributes.keys()
    )
