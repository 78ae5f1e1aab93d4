"""Model folders: `config.json`, `model.safetensors` and a card."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import safetensors.torch
import torch
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json
from safetensors import SafetensorError, safe_open

from promptdiffusion.errors import PromptDiffusionError, first_line
from promptdiffusion.files import atomic_path, read_text
from promptdiffusion.model.config import ModelConfig
from promptdiffusion.model.converted.cache import converted
from promptdiffusion.model.model import Model
from promptdiffusion.model.runtime import Runtime, is_out_of_memory
from promptdiffusion.paper.backbone import Backbone
from promptdiffusion.paper.model import PaperConfig, PaperModel
from promptdiffusion.progress import notify

FORMAT_VERSION = 3
PAPER_FORMAT = 2  # the paper's form, and the rivals, are still saved as this
CONFIG, WEIGHTS, CARD = MODEL_FILES = ("config.json", "model.safetensors", "README.md")
SHIPPED_MODEL = Path(__file__).parent / "shipped"
PAPER_MODEL = Path(__file__).parents[2] / "models" / "paper"

AnyModel = Model | PaperModel
Config = TypeVar("Config", bound=BaseModel)
M = TypeVar("M", bound=AnyModel)


class Savable(Protocol):
    """A model of ours, or a rival."""

    @property
    def config(self) -> BaseModel: ...

    @property
    def card(self) -> str: ...

    def own_state(self) -> Mapping[str, torch.Tensor]: ...


@dataclass(frozen=True)
class ModelFolder(Generic[Config]):
    """A folder whose files have been checked. Opening one does not need the backbone."""

    path: Path
    config: Config
    card: str
    weights_sha256: str

    def _restored(self, build: Callable[[], M], backbone: str) -> M:
        with torch.random.fork_rng(devices=[]):  # building layers must not move the caller's random stream
            model = build()
        try:
            model.load_own_state(safetensors.torch.load_file(self.path / WEIGHTS))
        except (SafetensorError, RuntimeError) as error:
            if is_out_of_memory(error):
                raise
            raise PromptDiffusionError(
                f"The weights in {self.path} do not fit its {CONFIG} or the backbone {backbone}; "
                f"restore the folder, and use {self.config.backbone}."  # type: ignore[attr-defined]
            ) from None
        return model


class DefaultFolder(ModelFolder[ModelConfig]):
    def load(self, runtime: Runtime, backbone: str | None = None, embedder: str | None = None) -> Model:
        name = backbone or self.config.backbone
        return self._restored(lambda: Model.trainable(self.config, runtime, self.card, name, embedder or ""), name)

    def load_to_write(self, runtime: Runtime, backbone: str | None = None, embedder: str | None = None) -> Model:
        """In the fastest form that the runtime has. It cannot be trained."""
        if not runtime.converts:
            return self.load(runtime, backbone, embedder)
        name, embedder = backbone or self.config.backbone, embedder or self.config.embedder
        exact = replace(runtime, dtype=torch.float32)
        try:
            parts = converted(self.weights_sha256, name, embedder, exact, lambda: self.load(exact, name, embedder))
        except (OSError, RuntimeError, ImportError) as error:
            if is_out_of_memory(error):
                raise
            notify(
                f"Writing slowly, as the converted model failed ({first_line(error)}). "
                "If that recurs, point PROMPTDIFFUSION_CACHE to a folder with room."
            )
            return self.load(exact, name, embedder)
        if parts is None:
            return self.load(runtime, name, embedder)

        def build() -> Model:
            model = Model(self.config, *parts, self.card)
            with safe_open(self.path / WEIGHTS, "pt") as file:
                names = filter(lambda name: name.startswith("backbone."), file.keys())
                model.merged_adapters = {name: file.get_tensor(name) for name in names}
            return model

        return self._restored(build, name)


class PaperFolder(ModelFolder[PaperConfig]):
    @classmethod
    def open(cls, folder: str | Path | None = None) -> "PaperFolder":
        """With no folder, the paper's reproduction, which only a checkout of the repository has."""
        if folder is None and not PAPER_MODEL.is_dir():
            raise PromptDiffusionError(
                "This needs the paper's model; give the repository's models/paper as --model or --start-from."
            )
        opened = open_model(PAPER_MODEL if folder is None else folder)
        if not isinstance(opened, PaperFolder):
            raise PromptDiffusionError(f"{folder} is not a model of the paper's form; give one, such as models/paper.")
        return opened

    def load(self, runtime: Runtime, backbone: str | None = None, embedder: str | None = None) -> PaperModel:
        return self.load_on(Backbone(backbone or self.config.backbone, runtime))

    load_to_write = load

    def load_on(self, backbone: Backbone) -> PaperModel:
        return self._restored(lambda: PaperModel(self.config, backbone, self.card), backbone.name)


def open_model(folder: str | Path | None = None) -> DefaultFolder | PaperFolder:
    """With no folder, the default model."""
    path = SHIPPED_MODEL if folder is None else Path(folder)
    if system := rival_in(path):
        raise PromptDiffusionError(
            f"{path} holds the rival {str(system)[:50]!r}, which only generate and info take; "
            "score what it writes with evaluate --samples."
        )
    if _read_config(path)["format_version"] == PAPER_FORMAT:
        return PaperFolder(path, *open_folder(path, PaperConfig))
    return DefaultFolder(path, *open_folder(path, ModelConfig))


def refuse_occupied(folder: Path) -> None:
    for name in MODEL_FILES:
        if (folder / name).exists():
            raise PromptDiffusionError(f"{folder} already holds {name}; choose another folder, or use --force.")


def save_model(model: Savable, folder: Path) -> None:
    """All three files are written before any replaces an old one. Other files in the folder are left alone."""
    state, settings = model.own_state(), model.config
    tensors = {name: (t.half() if t.is_floating_point() else t).cpu().contiguous() for name, t in state.items()}
    folder.mkdir(parents=True, exist_ok=True)
    with (
        atomic_path(folder / CARD) as card,
        atomic_path(folder / CONFIG) as config,
        atomic_path(folder / WEIGHTS) as weights,
    ):
        weights.write_bytes(safetensors.torch.save(tensors))
        version = FORMAT_VERSION if isinstance(settings, ModelConfig) else PAPER_FORMAT
        header = {"format_version": version, "weights_sha256": _sha256(weights)}
        content = json.dumps(header | settings.model_dump(mode="json"), indent=2, ensure_ascii=False)
        config.write_text(content + "\n", encoding="utf-8")
        card.write_text(model.card, encoding="utf-8")


def rival_in(folder: Path | None) -> str | None:
    """The system's name, if the folder holds a rival and not a model of ours."""
    return None if folder is None else _read_config(folder).get("system")


def open_folder(folder: Path, kind: type[Config]) -> tuple[Config, str, str]:
    """Its config, its card and the checksum of its weights."""
    content = _read_config(folder)
    checksum, _ = content.pop("weights_sha256", ""), content.pop("format_version")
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
        content = from_json(read_text(folder / CONFIG))  # it refuses nesting that could not be saved again
    except ValueError as error:
        raise _damaged(folder, f"{CONFIG} is not JSON: {error}") from None
    version = content.get("format_version") if isinstance(content, dict) else None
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
