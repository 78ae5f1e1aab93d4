"""How to generate: a model's defaults, and a caller's changes to them."""

from dataclasses import dataclass

from pydantic import Field, ValidationError, field_validator

from promptdiffusion.diffusion.samplers import SAMPLERS, Sampler
from promptdiffusion.errors import PromptDiffusionError, closest, first_line
from promptdiffusion.models.config import Frozen
from promptdiffusion.models.denoiser import PromptedDenoiser
from promptdiffusion.prompts.request import Request

MAX_BATCH_SIZE = 1024


class Sampling(Frozen):
    guidance: float = Field(default=2.0, ge=0, le=20)
    steps: int = Field(default=12, ge=1, le=1000)
    sampler: str = "ddim"
    noise_scale: float = Field(default=1.0, ge=0, le=2)
    plan_log_snr: float = Field(default=1.0, ge=-5, le=5)
    temperature: float = Field(default=0.0, ge=0, le=5)
    beams: int = Field(default=1, ge=1, le=16)

    @field_validator("sampler")
    @classmethod
    def _known_sampler(cls, name: str) -> str:
        if name.lower() not in SAMPLERS:
            raise ValueError(f"{name!r} is unknown; use one of {closest(name, SAMPLERS)}.")
        return name.lower()


class Defaults(Frozen):
    """A request takes the first of these that fits it."""

    pos: Sampling = Sampling()
    length: Sampling = Sampling()
    record: Sampling = Sampling()
    plain: Sampling = Sampling()

    def for_request(self, request: Request) -> Sampling:
        if request.word_count:
            return self.pos if request.pos else self.length
        return self.record if request.only else self.plain


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`None` leaves the model's default, which depends on the kind of request."""

    guidance: float | None = None
    steps: int | None = None
    sampler: str | Sampler | None = None
    noise_scale: float | None = None
    temperature: float | None = None
    beams: int | None = None
    denoiser: PromptedDenoiser | None = None
    batch_size: int = 32
    allow_unknown: bool = False
    unique: bool = False

    def __post_init__(self) -> None:
        self._over(Sampling())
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
