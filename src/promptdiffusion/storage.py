"""Model folders: `config.json`, `model.safetensors` and a card."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import safetensors.torch
import torch
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError

from promptdiffusion.errors import PromptDiffusionError, first_line
from promptdiffusion.files import atomic_path, read_text
from promptdiffusion.model import Model, ModelConfig
from promptdiffusion.models.backbone import Backbone
from promptdiffusion.runtime import Runtime

FORMAT_VERSION = 2
CONFIG, WEIGHTS, CARD = MODEL_FILES = ("config.json", "model.safetensors", "README.md")
SHIPPED_MODEL = Path(__file__).parent / "shipped"

Config = TypeVar("Config", bound=BaseModel)


@dataclass(frozen=True)
class ModelFolder:
    """A folder whose files have been checked. Opening one does not need BART."""

    path: Path
    config: ModelConfig
    card: str
    weights_sha256: str

    @classmethod
    def open(cls, folder: str | Path | None = None) -> "ModelFolder":
        path = SHIPPED_MODEL if folder is None else Path(folder)
        if system := rival_in(path):
            raise PromptDiffusionError(
                f"{path} holds the rival {str(system)[:50]!r}, which only generate and info take; "
                "score what it writes with evaluate --samples."
            )
        return cls(path, *open_folder(path, ModelConfig))

    def load(self, runtime: Runtime, backbone: str | None = None) -> Model:
        return self.load_on(Backbone(backbone or self.config.backbone, runtime))

    def load_on(self, backbone: Backbone) -> Model:
        with torch.random.fork_rng(devices=[]):  # building layers must not move the caller's random stream
            model = Model(self.config, backbone, self.card)
        try:
            model.load_state_dict(safetensors.torch.load_file(self.path / WEIGHTS))
        except (SafetensorError, RuntimeError):
            raise PromptDiffusionError(
                f"The weights in {self.path} do not fit its {CONFIG} or the backbone {backbone.name}; "
                f"restore the folder, and use {self.config.backbone}."
            ) from None
        return model


def refuse_occupied(folder: Path) -> None:
    for name in MODEL_FILES:
        if (folder / name).exists():
            raise PromptDiffusionError(f"{folder} already holds {name}; choose another folder, or use --force.")


def save_model(model: Model, folder: Path) -> None:
    save_folder(model.state_dict(), model.config, model.card, folder)


def save_folder(state: Mapping[str, torch.Tensor], settings: BaseModel, card_text: str, folder: Path) -> None:
    """All three files are written before any replaces an old one. Other files in the folder are left alone."""
    tensors = {name: (t.half() if t.is_floating_point() else t).cpu().contiguous() for name, t in state.items()}
    folder.mkdir(parents=True, exist_ok=True)
    with (
        atomic_path(folder / CARD) as card,
        atomic_path(folder / CONFIG) as config,
        atomic_path(folder / WEIGHTS) as weights,
    ):
        weights.write_bytes(safetensors.torch.save(tensors))
        header = {"format_version": FORMAT_VERSION, "weights_sha256": _sha256(weights)}
        content = json.dumps(header | settings.model_dump(mode="json"), indent=2, ensure_ascii=False)
        config.write_text(content + "\n", encoding="utf-8")
        card.write_text(card_text, encoding="utf-8")


def rival_in(folder: Path | None) -> str | None:
    """The system's name, if the folder holds a rival and not a model of ours."""
    return None if folder is None else _read_config(folder).get("system")


def open_folder(folder: Path, kind: type[Config]) -> tuple[Config, str, str]:
    """Its config, its card and the checksum of its weights."""
    content = _read_config(folder)
    checksum = content.pop("weights_sha256", "")
    try:
        config = kind.model_validate(content)
    except ValidationError as error:
        raise _damaged(folder, f"{CONFIG}: {first_line(error)}") from None
    if _sha256(folder / WEIGHTS) != checksum:
        raise _damaged(folder, f"{WEIGHTS} does not match its checksum")
    return config, read_text(folder / CARD) if (folder / CARD).exists() else "", checksum


def _read_config(folder: Path) -> dict[str, Any]:
    if not folder.is_dir():
        raise PromptDiffusionError(f"There is no model folder at {folder}; give a folder that train wrote.")
    for name in (CONFIG, WEIGHTS):
        if not (folder / name).is_file():
            raise PromptDiffusionError(f"The model folder {folder} has no {name}; give a folder that train wrote.")
    try:
        content = json.loads(read_text(folder / CONFIG))
    except json.JSONDecodeError as error:
        raise _damaged(folder, f"{CONFIG} is not JSON: {error}") from None
    version = content.pop("format_version", None) if isinstance(content, dict) else None
    if not isinstance(version, int) or version < 1:
        raise _damaged(folder, f"{CONFIG} has no promptdiffusion format version")
    if version > FORMAT_VERSION:
        raise PromptDiffusionError(
            f"The model in {folder} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}; upgrade promptdiffusion."
        )
    if version == 1:
        raise PromptDiffusionError(
            f"The model in {folder} has format version 1, which was never released; train it again."
        )
    return content


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _damaged(folder: Path, cause: str) -> PromptDiffusionError:
    return PromptDiffusionError(f"The model in {folder} is damaged ({cause}); copy or train it again.")
