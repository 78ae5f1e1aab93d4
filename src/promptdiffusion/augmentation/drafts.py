"""Drafts on disk. A batch is saved under the hash of what decides it, so a repeated run skips what is done."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from promptdiffusion.augmentation.drafting import Drafter, Wish
from promptdiffusion.files import read_text, write_text


class SavedDrafts:
    """A `Drafter`. `identity` names the other one's weights and table."""

    def __init__(self, drafter: Drafter, identity: str, folder: Path) -> None:
        self._drafter, self._folder, self.drafts_a_row = drafter, folder, drafter.drafts_a_row
        self._identity = hashlib.sha256(identity.encode()).hexdigest()

    def draft(self, wishes: Sequence[Wish]) -> list[str]:
        given = repr((self._identity, wishes))
        path = self._folder / f"batch-{hashlib.sha256(given.encode()).hexdigest()[:24]}.json"
        if not path.exists():
            self._folder.mkdir(exist_ok=True)
            write_text(path, json.dumps(self._drafter.draft(wishes)))
        return json.loads(read_text(path))
