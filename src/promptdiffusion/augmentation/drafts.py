"""Drafts on disk. A batch is saved under the hash of what decides it, so a repeated run skips what is done."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from promptdiffusion.augmentation.drafting import Drafter, Wish
from promptdiffusion.files import read_text, write_text
from promptdiffusion.writing.sharing import share


class SavedDrafts:
    """`identity` names the drafter's weights and table. Batches are shared among the processes of a launch."""

    def __init__(self, drafter: Drafter, identity: str, folder: Path) -> None:
        self._draft_each, self._folder, self.drafts_a_row = share(drafter.draft), folder, drafter.drafts_a_row
        self._identity = hashlib.sha256(identity.encode()).hexdigest()

    def of_each(self, batches: Sequence[Sequence[Wish]]) -> Iterator[list[str]]:
        paths = [*map(self._path, batches)]
        drafted = self._draft_each([wishes for wishes, path in zip(batches, paths, strict=True) if not path.exists()])
        for path in paths:
            if not path.exists():
                self._folder.mkdir(exist_ok=True)
                write_text(path, json.dumps(next(drafted)))
            yield json.loads(read_text(path))

    def _path(self, wishes: Sequence[Wish]) -> Path:
        given = repr((self._identity, wishes))
        return self._folder / f"batch-{hashlib.sha256(given.encode()).hexdigest()[:24]}.json"
