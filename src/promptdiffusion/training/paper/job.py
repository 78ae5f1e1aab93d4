"""What a run trains on, and what it starts from."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from promptdiffusion.data.corpus import LabelledText
from promptdiffusion.metrics.tagger import Tagger
from promptdiffusion.paper.backbone import Backbone
from promptdiffusion.storage import PaperFolder
from promptdiffusion.training.paper.encoded_corpus import EncodedText
from promptdiffusion.training.paper.recipes import Recipe, StageRecipe


class Stage(NamedTuple):
    recipe: StageRecipe
    train: Sequence[EncodedText]
    validation: Sequence[EncodedText]
    seed: int


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    backbone: Backbone
    texts: list[LabelledText]  # a run that is short of time takes the first ones
    tokens: list[int]  # of each
    validation: list[LabelledText]
    digest: str
    record: Callable[[Sequence[LabelledText]], dict[str, Any]]  # for the config, from the texts that were used
    tagger: Tagger | None = None
    donor: PaperFolder | None = None
    adapts: bool = False  # go on training the donor's decoder and denoiser; else only its codec is taken

    def stage_steps(self, batches_per_step: int, texts: int | None = None) -> dict[str, int]:
        """The steps that the recipe gives each stage that runs."""
        names = ["latent", "decoder", "denoiser"][0 if self.donor is None else 1 if self.adapts else 2 :]
        tokens = self.tokens[:texts]
        sizes = {"denoiser": len(tokens) * self.recipe.codec.plan_vectors}
        return {
            name: getattr(self.recipe.stages, name).steps_for(sizes.get(name, sum(tokens)), batches_per_step)
            for name in names
        }


def digest_of(texts: Iterable[LabelledText]) -> str:
    digest = hashlib.sha256()
    for text in texts:
        digest.update(repr((text.text, text.stated)).encode())
    return digest.hexdigest()
