"""Drafts of new rows. A batch is saved under the hash of what decides it, so a repeated run skips what is done."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from promptdiffusion.files import read_text, write_text
from promptdiffusion.request import Request, TextGenerator


class SavedDrafts:
    """A `TextGenerator`. `identity` names the generator's weights and settings."""

    def __init__(self, generator: TextGenerator, identity: str, folder: Path) -> None:
        self._generator, self._identity, self._folder = generator, identity, folder

    def write(self, requests: Sequence[Request], seeds: Sequence[int]) -> list[str]:
        given = json.dumps([self._identity, [request.model_dump() for request in requests], list(seeds)])
        path = self._folder / f"batch-{hashlib.sha256(given.encode()).hexdigest()[:24]}.json"
        if not path.exists():
            self._folder.mkdir(exist_ok=True)
            write_text(path, json.dumps(self._generator.write(requests, seeds)))
        return json.loads(read_text(path))
