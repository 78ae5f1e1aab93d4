"""Corpus files from their makers, checked against a checksum, or from the Hugging Face hub."""

import hashlib
import http.client
import urllib.request
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import hf_hub_download

from promptdiffusion.errors import PromptDiffusionError, first_line
from promptdiffusion.files import atomic_path
from promptdiffusion.progress import notify


class Source(NamedTuple):
    url: str
    sha256: str
    lines: int | None = None  # keep and check only this many leading lines


def download(source: Source, path: Path) -> Path:
    if path.exists() and hashlib.sha256(path.read_bytes()).hexdigest() == source.sha256:
        return path
    notify(f"Downloading {source.url}")
    remedy = f"put {path.name} in a folder and pass it as --data-dir"
    try:
        with urllib.request.urlopen(source.url, timeout=60) as response:
            content = b"".join(response.readlines()[: source.lines])
    except (OSError, http.client.HTTPException) as error:
        raise PromptDiffusionError(
            f"Cannot download {source.url} ({first_line(error)}); connect to the network, or {remedy}."
        ) from None
    if hashlib.sha256(content).hexdigest() != source.sha256:
        raise PromptDiffusionError(f"{source.url} does not match its checksum; try again, or {remedy}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path) as partial:
        partial.write_bytes(content)
    return path


def hub_file(dataset: str, name: str) -> Path:
    try:
        return Path(hf_hub_download(dataset, name, repo_type="dataset"))
    except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
        raise PromptDiffusionError(
            f"Cannot download {dataset} from the Hugging Face hub ({type(error).__name__}); "
            "connect to the network, or put the corpus in a folder and pass it as --data-dir."
        ) from error
