"""Recipes: everything that decides what a training run makes."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import Field, PositiveFloat, ValidationError

from promptdiffusion.data.corpora import CorpusName
from promptdiffusion.errors import PromptDiffusionError, first_line
from promptdiffusion.files import read_text
from promptdiffusion.models.config import CodecConfig, DenoiserConfig, Frozen
from promptdiffusion.settings import Defaults

PRESETS = Path(__file__).parent / "presets"
DEFAULT_RECIPE = "multitask"


class StageRecipe(Frozen):
    steps: int = Field(ge=1)
    batch_tokens: int = Field(ge=1)  # for the denoiser, latent vectors
    learning_rate: float = Field(gt=0)
    mix: dict[CorpusName, PositiveFloat]  # each corpus's share of the steps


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


def load_recipe(name_or_path: str | Path) -> Recipe:
    """A preset or a TOML file. Either holds only what it changes in the default preset."""
    presets = {path.stem: path for path in sorted(PRESETS.glob("*.toml"))}
    path = presets.get(str(name_or_path).lower(), Path(name_or_path))
    if not path.is_file():
        raise PromptDiffusionError(f"There is no recipe {str(path)!r}; use {', '.join(presets)} or a TOML file.")
    try:
        base, changes = (tomllib.loads(read_text(file)) for file in (presets[DEFAULT_RECIPE], path))
        return Recipe.model_validate(_merged(base, changes))
    except (tomllib.TOMLDecodeError, ValidationError) as error:
        raise PromptDiffusionError(
            f"The recipe {path} is wrong ({first_line(error)}); compare it with {presets[DEFAULT_RECIPE]}."
        ) from None


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}
