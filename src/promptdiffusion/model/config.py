"""The shapes of a model's networks, and how it writes by default."""

from typing import Any

from pydantic import Field

from promptdiffusion.controls.catalogue import OpenCatalogue
from promptdiffusion.diffusion.schedules import ScheduleName
from promptdiffusion.model.layers import HEAD_WIDTH
from promptdiffusion.settings import Frozen, Sampling


class Shape(Frozen):
    lora_rank: int = Field(default=16, ge=1, le=256)
    plan_tokens: int = Field(default=4, ge=1, le=32)  # the soft tokens that the decoder reads the plan as
    reader_width: int = Field(default=256, ge=8, le=1024)
    denoiser_width: int = Field(default=320, ge=HEAD_WIDTH, le=1024, multiple_of=HEAD_WIDTH)
    denoiser_blocks: int = Field(default=3, ge=1, le=24)
    schedule: ScheduleName = "cosine"
    max_tokens: int = Field(default=128, ge=8, le=512)  # of one draft


class Defaults(Frozen):
    """A request takes the first of these that fits it."""

    pos: Sampling = Sampling()
    length: Sampling = Sampling()
    edit: Sampling = Sampling()
    record: Sampling = Sampling()
    examples: Sampling = Sampling()
    prompt: Sampling = Sampling()
    plain: Sampling = Sampling()

    def by_kind(self) -> dict[str, Sampling]:
        return dict(self)


class ModelConfig(Frozen):
    backbone: str
    backbone_fingerprint: str = ""
    embedder: str
    shape: Shape
    classes: dict[str, tuple[str, ...]]  # by field: the values that a text shows and does not state
    closed_fields: tuple[str, ...] = ()  # those of them that take no other value
    learned_edit: str = ""  # the instruction that a user's pairs were learned under, which a plain edit then follows
    defaults: Defaults
    training: dict[str, Any] = Field(default_factory=dict)  # how it was made; generation does not read it

    @property
    def catalogue(self) -> OpenCatalogue:
        return OpenCatalogue(self.classes, self.closed_fields)
