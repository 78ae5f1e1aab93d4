"""The shapes of a model's networks."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from promptdiffusion.diffusion.process import Prediction
from promptdiffusion.diffusion.schedules import ScheduleName

HEAD_WIDTH = 32


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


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
