"""Corpus files from their makers, checked against a checksum where one is known, or from the Hugging Face hub."""

import hashlib
import http.client
import io
import urllib.request
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import hf_hub_download

from promptdiffusion.errors import PromptDiffusionError, first_line
from promptdiffusion.files import atomic_path
from promptdiffusion.progress import notify


class Source(NamedTuple):
    url: str
    sha256: str | None = None
    lines: int | None = None  # keep and check only this many leading lines

    def matches(self, content: bytes) -> bool:
        return self.sha256 in (None, hashlib.sha256(content).hexdigest())


def download(source: Source, path: Path, remedy: str | None = None) -> Path:
    """`remedy` is what a user can do in place of downloading."""
    if path.exists() and source.matches(path.read_bytes()):
        return path
    notify(f"Downloading {source.url}")
    remedy = remedy or f"put {path.name} in a folder and pass it as --data-dir"
    request = urllib.request.Request(source.url, headers={"User-Agent": "promptdiffusion"})  # some refuse urllib's
    try:
        with urllib.request.urlopen(request, timeout=60) as response:
            whole = response.read()  # unlike readlines, this raises if the transfer is cut short
    except (OSError, http.client.HTTPException) as error:
        raise PromptDiffusionError(
            f"Cannot download {source.url} ({first_line(error)}); connect to the network, or {remedy}."
        ) from None
    content = b"".join(io.BytesIO(whole).readlines()[: source.lines])
    if not source.matches(content):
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
