"""Growing an uploaded table. It is on disk only during a call, in a folder that is never served."""

import json
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import NamedTuple

from promptdiffusion.augmentation.api import Augmented
from promptdiffusion.augmentation.quota import Quota
from promptdiffusion.data.own_table import OwnTable, Reading
from promptdiffusion.data.tables.writing import NewRow, write_grown
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.progress import collected_notices, notify

MAX_UPLOAD_BYTES = 70_000  # in base 64, it fits in the body of one call
MAX_UNPACKED_BYTES = 3_000_000  # of a workbook, which is a zip file
MAX_ROWS, MAX_NEW_ROWS = 2_000, 100
SUFFIXES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl")
TOO_LARGE = f"The table is over {MAX_UPLOAD_BYTES // 1000} kB; choose a smaller one."

Augment = Callable[..., Augmented]  # `augment`, bound to the model that is served


class File(NamedTuple):
    name: str
    content: bytes


@dataclass(frozen=True)
class Grown:
    name: str  # of the upload
    own: OwnTable
    new: Sequence[NewRow]

    def file(self, kept: Collection[int]) -> File:
        """The table with these of its new rows, in the format that it came in."""
        name, rows = PurePath(self.name), [row for number, row in enumerate(self.new) if number in kept]
        with _scratch(self.name) as path:
            write_grown(path, self.own.table, rows, self.own.text_column)
            return File(f"{name.stem}-grown{name.suffix}", path.read_bytes())


def grow(augment: Augment, upload: File, reading: Reading, per_label: int, seed: int) -> Grown:
    _check(upload)
    if per_label < 1:
        raise PromptDiffusionError("Ask for at least 1 new row for each label.")
    with _scratch(upload.name) as path:
        path.write_bytes(upload.content)
        own, out = OwnTable.read(path, reading), path.with_name("grown.jsonl")
        if len(own.table.rows) > MAX_ROWS:
            raise PromptDiffusionError(f"The table has over {MAX_ROWS:,} rows; choose a smaller one.")
        if (wanted := per_label * len(Quota(1, balance=False).of(own))) > MAX_NEW_ROWS:
            raise PromptDiffusionError(f"That makes {wanted:,} new rows; ask for at most {MAX_NEW_ROWS} in all.")
        with collected_notices() as notices:
            columns = {"text_column": reading.text_column, "label_columns": reading.label_columns}
            augment(path, out=out, per_label=per_label, seed=seed, **columns)
        lines = [[*json.loads(line).values()] for line in out.read_bytes().splitlines()[len(own.table.rows) :]]
        grown = Grown(upload.name, own, [NewRow(dict(enumerate(cells)), row, score) for *cells, row, score, _ in lines])
    for notice in notices[:-1]:  # the last one is about the file on disk
        notify(notice)
    if len(lines) < wanted:
        notify(f"Only {len(lines)} of {wanted} new rows passed the checks. More varied rows in your table would help.")
    grown.file(range(len(lines)))  # a row that the format cannot hold should not wait for the review
    return grown


def _check(upload: File) -> None:
    if PurePath(upload.name).suffix.lower() not in SUFFIXES:
        raise PromptDiffusionError(f"Choose a table whose name ends in {', '.join(SUFFIXES)}.")
    if len(upload.content) > MAX_UPLOAD_BYTES:
        raise PromptDiffusionError(TOO_LARGE)
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(BytesIO(upload.content)) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise PromptDiffusionError("The workbook is too large when unpacked; choose a smaller one.")


@contextmanager
def _scratch(name: str) -> Iterator[Path]:
    """A path that takes only its suffix from the visitor. Errors give the visitor's name in its place."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "table" + PurePath(name).suffix.lower())
        try:
            yield path
        except PromptDiffusionError as error:
            raise PromptDiffusionError(str(error).replace(str(path), name)) from None
