"""A model is converted once. A folder of the cache is whole once it has its record, which is written last."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from filelock import FileLock

from promptdiffusion.files import cache_folder, read_text, write_text
from promptdiffusion.model.converted.running import ConvertedBackbone, ConvertedEmbedder
from promptdiffusion.model.planner import Embedder
from promptdiffusion.model.pretrained import locate
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.progress import notify

if TYPE_CHECKING:
    from promptdiffusion.model.model import Model

KEPT_MODELS = 3
KEY_LENGTH = 24
RECORD = "record.json"
_WRITERS = ("cache.py", "graph.py", "networks.py")  # other code would write other graphs


def converted(
    weights: str, backbone: str, embedder: str, runtime: Runtime, reference: Callable[[], "Model"]
) -> tuple[ConvertedBackbone, Embedder] | None:
    """`weights` names our own. There is nothing for a backbone of a kind that has no graph."""
    sources = [Path(locate(name)) for name in (backbone, embedder)]
    root = cache_folder() / "converted"
    root.mkdir(parents=True, exist_ok=True)
    folder = root / _key(weights, sources)
    if not _is_whole(folder):
        with FileLock(root / "lock"):
            if not _is_whole(folder):
                _make_room(root, folder)
                with _removed_on_failure(folder), torch.autocast("cpu", enabled=False):
                    _convert(reference(), folder)
    with suppress(OSError):  # a cache that is only readable serves too
        os.utime(folder)  # which also keeps another process from removing it
    with _removed_on_failure(folder, RuntimeError):
        record = json.loads(read_text(folder / RECORD))
        if not record["backbone"]:
            return None
        own = ConvertedBackbone(folder, backbone, runtime, record["backbone"])
        if record["embedder"]:
            return own, ConvertedEmbedder(folder, record["embedder"])
    from promptdiffusion.model.adapted import PretrainedEmbedder  # slow to import

    return own, PretrainedEmbedder(embedder, runtime)


@contextmanager
def _removed_on_failure(folder: Path, kind: type[BaseException] = BaseException) -> Iterator[None]:
    try:
        yield
    except kind:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def _key(weights: str, sources: list[Path]) -> str:
    files = [file for source in sources for file in sorted(source.iterdir()) if file.is_file()]
    stamps = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    code = [Path(__file__).with_name(name).read_bytes() for name in _WRITERS]
    return hashlib.sha256(repr((weights, stamps, code)).encode()).hexdigest()[:KEY_LENGTH]


def _is_whole(folder: Path) -> bool:
    try:
        sizes = json.loads((folder / RECORD).read_bytes())["sizes"]
        return all((folder / name).stat().st_size == size for name, size in sizes.items())
    except (OSError, ValueError, LookupError):
        return False


def _make_room(root: Path, new: Path) -> None:
    folders = sorted(root.glob("[0-9a-f]" * KEY_LENGTH), key=lambda own: -own.stat().st_mtime)
    kept = [own for own in folders if _is_whole(own)][: KEPT_MODELS - 1]
    for own in set(folders) - set(kept):
        shutil.rmtree(own, ignore_errors=True)  # on Windows, one that is in use stays
    new.mkdir(exist_ok=True)


def _convert(model: Any, folder: Path) -> None:
    from promptdiffusion.model.converted import networks  # onnx is slow to import

    backbone, embedder, record = model.backbone, model.planner.embedder, dict[str, Any](backbone=None, embedder=None)
    if networks.is_t5(backbone.network.config):
        notify(f"Converting the model for this processor (first use only), in {folder.parent}.")
        backbone.merge_adapters()
        networks.write_t5(backbone.network, folder)
        write_text(folder / "backbone.json", backbone.vocabulary.tokenizer.to_str())
        record["backbone"] = {
            "fingerprint": backbone.fingerprint,
            "width": backbone.width,
            "depth": backbone.depth,
            "heads": backbone.network.config.num_heads,
            "start": backbone.start_id,
            "end": backbone.vocabulary.end_id,
            "reserved": sorted(backbone.vocabulary.reserved),
        }
        if networks.is_bert(embedder.network.config):
            networks.write_bert(embedder.network, folder)
            write_text(folder / "embedder.json", embedder.tokenizer.to_str())
            record["embedder"] = embedder.width
    for path in folder.iterdir():
        with path.open("rb+") as file:
            os.fsync(file.fileno())
    sizes = {path.name: path.stat().st_size for path in folder.iterdir()}
    write_text(folder / RECORD, json.dumps(record | {"sizes": sizes}))
