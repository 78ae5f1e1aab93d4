"""The shapes of a model's networks."""

from typing import Literal

from pydantic import Field, model_validator

from promptdiffusion.diffusion.process import Prediction
from promptdiffusion.diffusion.schedules import ScheduleName
from promptdiffusion.model.layers import HEAD_WIDTH
from promptdiffusion.paper.catalogue import Catalogue
from promptdiffusion.request import Request
from promptdiffusion.settings import Frozen, Sampling


class CodecConfig(Frozen):
    plan_vectors: int = Field(default=8, ge=1, le=64)
    gist_vectors: int = Field(default=0, ge=0, le=63)  # how many of those are computed, not learned
    latent_width: int = Field(default=16, ge=2, le=256)
    wording_width: int = Field(default=16, ge=1, le=256)
    width: int = Field(default=256, ge=HEAD_WIDTH, le=1024, multiple_of=HEAD_WIDTH)
    lora_rank: int = Field(default=16, ge=1, le=256)
    max_tokens: int = Field(default=64, ge=8, le=256)

    @model_validator(mode="after")
    def _some_vectors_are_learned(self) -> "CodecConfig":
        if self.gist_vectors >= self.plan_vectors:
            raise ValueError("gist_vectors must be fewer than plan_vectors")
        return self


class DenoiserConfig(Frozen):
    width: int = Field(default=192, ge=HEAD_WIDTH, le=1024, multiple_of=HEAD_WIDTH)
    blocks: int = Field(default=4, ge=1, le=24)
    prediction: Prediction = "v"
    schedule: ScheduleName = "cosine"
    prompt_style: Literal["clauses", "joined"] = "clauses"


class Defaults(Frozen):
    """A request takes the first of these that fits it."""

    pos: Sampling = Sampling()
    length: Sampling = Sampling()
    record: Sampling = Sampling()
    like: Sampling = Sampling()
    domains: dict[str, Sampling] = Field(default_factory=dict)  # for a request that only this domain can meet
    prose: Sampling = Sampling()  # any request that may be met outside the domains of records
    plain: Sampling = Sampling()

    def for_request(self, request: Request, catalogue: Catalogue) -> Sampling:
        if request.word_count:
            return self.pos if request.pos else self.length
        if request.only or request.like:
            return self.record if request.only else self.like
        domains = catalogue.domains_for(request)
        if len(domains) == 1 and domains.keys() <= self.domains.keys():
            return self.domains[next(iter(domains))]
        return self.plain if all(domain.has_records for domain in domains.values()) else self.prose

    def by_kind(self) -> dict[str, Sampling]:
        return {kind: sampling for kind, sampling in self if kind != "domains"} | self.domains
