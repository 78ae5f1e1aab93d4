"""Recipes: everything that decides what a training run makes."""

import math
from pathlib import Path

from pydantic import Field, PositiveFloat

from promptdiffusion.data.paper_corpora import CorpusName
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.paper.config import CodecConfig, Defaults, DenoiserConfig
from promptdiffusion.settings import Frozen
from promptdiffusion.training.recipe import merged_recipe

PRESETS = Path(__file__).parent / "presets"
DEFAULT_RECIPE = "multitask"


class StageRecipe(Frozen):
    steps: int = Field(ge=1)
    batch_tokens: int = Field(ge=1)  # for the denoiser, latent vectors
    learning_rate: float = Field(gt=0)
    mix: dict[CorpusName, PositiveFloat]  # each corpus's share of the steps
    passes: PositiveFloat | None = None  # over the texts; fewer steps are taken if these need fewer
    fewest_steps: int = Field(default=1, ge=1)  # however few the passes need
    patience: int = Field(default=0, ge=0)  # stop after so many checks of held-out loss with no gain; 0 never stops

    def share_of(self, corpus: str) -> float:
        return next((share for name, share in self.mix.items() if name == corpus), 1.0)

    def steps_for(self, tokens: int, batches_per_step: int) -> int:
        if self.passes is None:
            return self.steps
        batches = max(tokens / self.batch_tokens / batches_per_step, 1)
        return min(self.steps, max(math.ceil(self.passes * batches), self.fewest_steps))


class Stages(Frozen):
    latent: StageRecipe
    decoder: StageRecipe
    denoiser: StageRecipe


class Recipe(Frozen):
    corpora: tuple[CorpusName, ...] = Field(min_length=1)
    variants: float = Field(ge=0, le=10)  # rule-made texts for each of E2E's
    placeholders: float = Field(ge=0, le=1)  # and further ones that hold a placeholder
    codec: CodecConfig
    denoiser: DenoiserConfig
    stages: Stages
    defaults: Defaults


def load_recipe(name_or_path: str | Path, *later: str | Path | None) -> Recipe:
    """Presets or TOML files. Each holds only what it changes in those before it, and the first in the default."""
    presets = {path.stem: path for path in sorted(PRESETS.glob("*.toml"))}
    paths = [presets.get(str(name).lower(), Path(name)) for name in (DEFAULT_RECIPE, name_or_path, *later) if name]
    for path in paths:
        if not path.is_file():
            raise PromptDiffusionError(
                f"There is no recipe {str(path)!r}; use default, multitask, e2e, prose, paper or a TOML file."
            )
    return merged_recipe(Recipe, paths)
