"""What a rival's folder says of it."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainSerializer

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.paper.catalogue import Catalogue
from promptdiffusion.paper.config import HEAD_WIDTH
from promptdiffusion.settings import Frozen, Sampling, Settings

Kind = Literal["attribute", "pos", "length", "edit"]  # of control; an edit is a rewording
KINDS: tuple[Kind, ...] = ("attribute", "pos", "length")  # those of E2E


# A rival has only the settings that its `Sampling` was given. Released folders store the others as null.
RivalSampling = Annotated[
    Sampling,
    BeforeValidator(lambda own: {n: v for n, v in own.items() if v is not None} if isinstance(own, dict) else own),
    PlainSerializer(lambda own: own.model_dump(exclude_unset=True)),
]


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
    steering: dict[Kind, RivalSampling]  # for each kind of control that it follows
    training: dict[str, Any] = Field(default_factory=dict)

    def under(self, settings: Settings) -> "RivalConfig":
        """Each setting that is given applies to every kind of control that has it."""
        known = sorted({name for own in self.steering.values() for name in own.model_fields_set})
        for name in Sampling.model_fields.keys() - set(known):
            if getattr(settings, name, None) is not None:
                raise PromptDiffusionError(
                    f"{self.system} has no setting --{name.replace('_', '-')}; it has --{' and --'.join(known)}."
                )
        steering = {
            kind: Sampling(**settings._over(own).model_dump(include=own.model_fields_set))
            for kind, own in self.steering.items()
        }
        return self.model_copy(update={"steering": steering})
