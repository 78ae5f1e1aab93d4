"""Recipes: everything that decides what a training run makes."""

import tomllib
from functools import reduce
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, Field, NonNegativeFloat, ValidationError, field_validator

from promptdiffusion.data.corpora import CORPORA
from promptdiffusion.errors import PromptDiffusionError, closest, first_line
from promptdiffusion.files import read_text
from promptdiffusion.model.config import Defaults, Shape
from promptdiffusion.settings import Frozen
from promptdiffusion.training.tasks import TASKS

DEFAULT = Path(__file__).parent / "presets" / "default.toml"

R = TypeVar("R", bound=BaseModel)


class Recipe(Frozen):
    base: Literal["default"] = "default"
    backbone: str
    embedder: str
    steps: int = Field(ge=1)
    rows: int = Field(ge=1)  # of a step
    learning_rate: float = Field(gt=0)
    shape: Shape
    classes: dict[str, tuple[str, ...]]
    mix: dict[str, dict[str, NonNegativeFloat]]
    defaults: Defaults

    @field_validator("mix")
    @classmethod
    def _known(cls, mix: dict[str, dict[str, float]]) -> dict[str, dict[str, float]]:
        for names, known in ((mix, CORPORA), ([task for own in mix.values() for task in own], TASKS)):
            for name in set(names) - set(known):
                raise ValueError(f"{name!r} is unknown; did you mean {closest(name, known, 1)}?")
        shared = {corpus: {task: share for task, share in own.items() if share} for corpus, own in mix.items()}
        return {corpus: own for corpus, own in shared.items() if own}

    @classmethod
    def load(cls, *changes: str | Path | None) -> "Recipe":
        return merged_recipe(cls, [DEFAULT, *(Path(path) for path in changes if path and not _is_default(path))])


def builds_on_default(recipe: str | Path) -> bool:
    """Any other recipe is one of the paper's form."""
    try:
        return _is_default(recipe) or (Path(recipe).is_file() and "base" in tomllib.loads(read_text(Path(recipe))))
    except tomllib.TOMLDecodeError as error:
        raise PromptDiffusionError(f"The recipe {recipe} is wrong ({first_line(error)}); mend its TOML.") from None


def merged_recipe(kind: type[R], paths: list[Path]) -> R:
    """Each file holds only what it changes in those before it."""
    try:
        return kind.model_validate(reduce(_merged, (tomllib.loads(read_text(path)) for path in paths)))
    except (tomllib.TOMLDecodeError, ValidationError) as error:
        raise PromptDiffusionError(
            f"The recipe {paths[-1]} is wrong ({first_line(error)}); compare it with {paths[0]}."
        ) from None


def _is_default(recipe: str | Path) -> bool:
    return str(recipe).lower() == DEFAULT.stem


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}
