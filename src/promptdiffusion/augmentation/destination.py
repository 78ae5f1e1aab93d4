"""Where a grown table goes, and what lies beside it."""

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from promptdiffusion.data.own_table import Label, OwnTable
from promptdiffusion.data.tables.writing import check_suffix, write_grown
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.storage import CONFIG


class Destination:
    """Making one checks it, and writes nothing."""

    def __init__(self, out: Path, inputs: Iterable[Any], *, trains: bool, resume: bool, force: bool) -> None:
        self.file = out
        check_suffix(out)
        self.model, self.drafts = (out.with_name(f"{out.name}.{kind}") for kind in ("model", "drafts"))
        if not out.parent.is_dir() or (out.exists() and not out.is_file()):
            raise PromptDiffusionError(f"Cannot write {out}; give --out a plain file in a folder that exists.")
        paths = [Path(source) for source in inputs if isinstance(source, str | Path)]
        if out.exists() and any(path.exists() and path.samefile(out) for path in paths):
            raise PromptDiffusionError(f"{out} is also an input; give --out another file.")
        if out.exists() and not force:
            remedy = "add --force beside --resume to replace it" if resume else "replace it with --force"
            raise PromptDiffusionError(f"{out} already exists; choose another --out, or {remedy}.")
        if self.drafts.exists() and not (
            self.drafts.is_dir() and all(file.name.startswith("batch-") for file in self.drafts.iterdir())
        ):
            raise PromptDiffusionError(f"{self.drafts} is needed as a working folder; move it or change --out.")
        if not (resume or force):
            if self.drafts.exists():
                raise PromptDiffusionError(
                    f"{self.drafts} holds an unfinished run; continue it with --resume, or discard it with --force."
                )
            if trains and (self.model / CONFIG).exists():
                raise PromptDiffusionError(
                    f"{self.model} holds a model; use it with --model or --resume, or train another with --force."
                )

    def rehearse(self, own: OwnTable) -> None:
        """Find now, and not after training, that the folder is read-only or that the format cannot hold the table."""
        with tempfile.TemporaryDirectory(dir=self.file.parent) as scratch:
            write_grown(Path(scratch) / self.file.name, own.table, [], own.text_column)

    def write(self, own: OwnTable, new: Iterable[tuple[str, Label]]) -> None:
        rows = [
            {own.text_column: text} | {own.label_columns[pair[0]]: own.label_cells[pair] for pair in label}
            for text, label in new
        ]
        write_grown(self.file, own.table, rows, own.text_column)

    def discard_drafts(self) -> None:
        shutil.rmtree(self.drafts, ignore_errors=True)
