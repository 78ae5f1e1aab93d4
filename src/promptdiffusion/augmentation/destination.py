"""Where a grown table goes, and what lies beside it."""

import shutil
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from promptdiffusion.augmentation.growing import Row
from promptdiffusion.data.entities import list_in
from promptdiffusion.data.own_table import OwnTable, labels_in
from promptdiffusion.data.tables import fasttext, rasa
from promptdiffusion.data.tables.table import is_blank
from promptdiffusion.data.tables.writing import MARK, SUFFIXES, NewRow, check_suffix, write_grown
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.files import atomic_path
from promptdiffusion.storage import CONFIG


class Destination:
    """Making one checks it, and writes nothing."""

    def __init__(self, out: Path, inputs: Iterable[Any], *, trains: bool, resume: bool, force: bool) -> None:
        self.file = out
        self.model, self.drafts = (out.parent / f"{out.name}.{kind}" for kind in ("model", "drafts"))
        # A run that was stopped while it trained goes on training.
        self.trains = trains or (resume and (out.parent / f"{self.model.name}.run").is_dir())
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
        """Find now, and not after the work, that the folder is read-only or that the format cannot hold the table."""
        with tempfile.TemporaryDirectory(dir=self.file.parent) as scratch:
            _write(Path(scratch) / self.file.name, own, [])

    def write(self, own: OwnTable, new: Iterable[Row]) -> None:
        rows = []
        for text, source, entities, score, _ in new:
            cells = {own.text_column: text} | {
                own.label_columns[pair[0]]: own.label_cells[pair] for pair in source.label
            }
            if own.span_column is not None:
                cells[own.span_column] = [entity.span_at(start) for start, entity in entities]
            rows.append(NewRow(cells, None if source.row is None else source.row + 1, round(score, 2)))
        _write(self.file, own, rows)

    def discard_drafts(self) -> None:
        shutil.rmtree(self.drafts, ignore_errors=True)


def is_fasttext(path: Path, own: OwnTable) -> bool:
    is_as_given = own.table.kind == fasttext.KIND and path.suffix.lower() not in (*SUFFIXES, *rasa.SUFFIXES)
    return is_as_given or path.suffix.lower() in fasttext.SUFFIXES


def _write(path: Path, own: OwnTable, new: Sequence[NewRow]) -> None:
    is_rasa, table = path.suffix.lower() in rasa.SUFFIXES, own.table
    if not (is_rasa or is_fasttext(path, own)):
        check_suffix(path, (*SUFFIXES, rasa.SUFFIXES[0], fasttext.SUFFIXES[0]))
        return write_grown(path, table, new, own.text_column)
    if not is_rasa and any(own.entities.values()):
        raise PromptDiffusionError(f"fastText lines cannot hold the entities of {table.name}; write .jsonl or .yml.")
    has_text = [dict(enumerate(row)) for row in table.rows if not is_blank(row[own.text_column])]
    rows = [*([] if is_rasa and table.document else map(NewRow, has_text)), *new]
    labels = [[name for at in own.label_columns.values() for name in labels_in(row.cells.get(at))] for row in rows]
    with atomic_path(path) as partial:
        if not is_rasa:
            return fasttext.write_fasttext(
                partial, zip((str(row.cells[own.text_column]) for row in rows), labels, strict=True)
            )
        examples = [
            rasa.Example(
                str(row.cells[own.text_column]),
                "+".join(names),
                [] if own.span_column is None else list_in(row.cells[own.span_column]) or [],
                {} if row.score is None else {MARK: True} | row.notes,
            )
            for row, names in zip(rows, labels, strict=True)
        ]
        return rasa.write_rasa(partial, examples, table.document)
