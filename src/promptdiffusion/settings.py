"""How to generate: a model's defaults, and a caller's changes to them."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from torch import Tensor

from promptdiffusion.diffusion.process import Denoiser
from promptdiffusion.diffusion.samplers import SAMPLERS, Sampler
from promptdiffusion.errors import PromptDiffusionError, closest, first_line
from promptdiffusion.request import MAX_WEIGHT

MAX_BATCH_SIZE = 1024
DEFAULT_CHECKER = "cross-encoder/nli-deberta-v3-xsmall"


class Frozen(BaseModel):
    """The base of every stored setting."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Sampling(Frozen):
    guidance: float = Field(default=2.0, ge=0, le=100)  # the rival FUDGE needs 40
    steps: int = Field(default=12, ge=1, le=1000)
    sampler: str = "ddim"
    noise_scale: float = Field(default=1.0, ge=0, le=2)
    plan_log_snr: float = Field(default=1.0, ge=-10, le=5)  # how clearly the decoder sees the plan; -10 withholds it
    temperature: float = Field(default=0.0, ge=0, le=5)
    min_p: float = Field(default=0.05, ge=0, le=1)  # a sampled token is at least this likely, relative to the likeliest
    beams: int = Field(default=1, ge=1, le=16)
    # Off the logit of a rare token that the text has used. Above 0, no trigram may be repeated either.
    repeat_penalty: float = Field(default=0.0, ge=0, le=20)
    closeness: float = Field(default=0.0, ge=0, le=1)  # how much of the wording of `like` to keep
    drafts: int = Field(default=1, ge=1, le=16)  # that are written at once for each text, to choose among

    @field_validator("sampler")
    @classmethod
    def _known_sampler(cls, name: str) -> str:
        if name.lower() not in SAMPLERS:
            raise ValueError(f"{name!r} is unknown; use one of {closest(name, SAMPLERS)}.")
        return name.lower()


class PromptedDenoiser(Protocol):
    """What the pipeline needs of a denoiser. `latent_mask` is `[B, K]`, true on real vectors."""

    def bind(self, prompts: Any, latent_mask: Tensor, /) -> Denoiser: ...


@dataclass(frozen=True, eq=False, repr=False)
class Guide:
    """One label of a linear classifier on plans."""

    matrix: Tensor  # [labels, D]
    bias: Tensor
    label: int
    weight: float
    texts: Sequence[str]  # that the classifier was fitted to
    plans: Tensor  # theirs, [texts, D]

    def log_shares(self, plans: Tensor) -> Tensor:
        """Each plan's log probability of each label."""
        return (plans @ self.matrix.T + self.bias).log_softmax(-1)

    def __post_init__(self) -> None:
        if not 0 <= self.weight <= MAX_WEIGHT:
            raise PromptDiffusionError(f"A guide's weight is {self.weight}; use 0 to {MAX_WEIGHT}.")

    def __repr__(self) -> str:
        """A resumed run knows its guides by this."""
        return f"Guide({self.label=}, {self.weight=}, {zlib.crc32(self.matrix.numpy().tobytes()):x})"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`None` leaves the model's default, which depends on the kind of request."""

    guidance: float | None = None
    steps: int | None = None
    sampler: str | Sampler | None = None
    noise_scale: float | None = None
    temperature: float | None = None
    beams: int | None = None
    repeat_penalty: float | None = None
    closeness: float | None = None
    plan_log_snr: float | None = None
    drafts: int | None = None
    denoiser: PromptedDenoiser | None = None
    guides: Sequence[Guide] = ()
    batch_size: int = 32
    allow_unknown: bool = False
    unique: bool = False
    verify: bool | None = None  # None: on, but for a model of the paper's form
    checker: str | Path = DEFAULT_CHECKER  # the model, or its folder, that checks an edit's meaning

    def __post_init__(self) -> None:
        self._over(Sampling())
        if not (isinstance(self.guides, Sequence) and all(isinstance(guide, Guide) for guide in self.guides)):
            raise PromptDiffusionError("guides is a list; make each with model.fit_classifier(...).towards(label).")
        if not 1 <= self.batch_size <= MAX_BATCH_SIZE:
            raise PromptDiffusionError(f"batch_size is {self.batch_size}; use 1 to {MAX_BATCH_SIZE}.")

    def _over(self, defaults: Sampling) -> Sampling:
        changes = {name: getattr(self, name, None) for name in Sampling.model_fields}
        if self.temperature and self.beams is None and not defaults.temperature:
            changes["beams"] = 1  # or a default of pure beam search would leave the temperature unused
        changes = {name: value for name, value in changes.items() if value is not None and not callable(value)}
        try:
            return Sampling.model_validate(defaults.model_dump() | changes)
        except ValidationError as error:
            raise PromptDiffusionError(f"Bad setting {first_line(error)}") from None
