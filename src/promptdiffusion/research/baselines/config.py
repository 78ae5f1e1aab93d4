"""What a rival's folder says of it."""

from typing import Any, Literal

from pydantic import Field

from promptdiffusion.paper.catalogue import Catalogue
from promptdiffusion.paper.config import HEAD_WIDTH
from promptdiffusion.settings import Frozen

Kind = Literal["attribute", "pos", "length"]  # of control


class Steering(Frozen):
    """How to generate. `None` marks a setting that the system does not have."""

    guidance: float | None = Field(default=None, ge=0, le=100)
    steps: int | None = Field(default=None, ge=1, le=2000)
    temperature: float | None = Field(default=None, ge=0, le=5)
    beams: int | None = Field(default=None, ge=1, le=16)


class Shape(Frozen):
    """Of the networks that are trained from scratch."""

    width: int = Field(default=128, ge=HEAD_WIDTH, le=1024, multiple_of=HEAD_WIDTH)
    layers: int = Field(default=4, ge=1, le=24)
    vector_width: int = Field(default=16, ge=2, le=1024)  # of a word, where words are diffused
    positions: int = Field(default=48, ge=8, le=256)  # both markers included
    words: int = Field(default=1000, ge=1, le=50_000)
    batch_tokens: int = Field(default=2048, ge=1)


class RivalConfig(Frozen):
    system: str
    pretrained: str | None
    shape: Shape
    catalogue: Catalogue
    words: tuple[str, ...]
    steering: dict[Kind, Steering]  # for each kind of control that it follows
    training: dict[str, Any] = Field(default_factory=dict)
