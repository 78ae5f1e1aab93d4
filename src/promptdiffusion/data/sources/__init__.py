"""Corpora from their makers, converted once to gzipped JSON lines.

To add one, write a module with the `Source`s of each split and a `Converter`, and give it a line in `ORIGINS`.
"""

import csv
import gzip
import json
import zipfile
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from filelock import FileLock

from promptdiffusion.data.downloads import Source, download
from promptdiffusion.data.sources import hwu64, paradetox, paws, qqp, sgd, snips, tatoeba, webnlg
from promptdiffusion.errors import PromptDiffusionError, first_line
from promptdiffusion.files import atomic_path, cache_folder

# From a split's downloaded files, in the order of its sources, and its name, to its rows.
Converter = Callable[[list[Path], str], Iterable[dict[str, Any]]]

ORIGINS: dict[str, tuple[Mapping[str, Sequence[Source]], Converter]] = {
    "hwu64": (hwu64.SOURCES, hwu64.rows),
    "paradetox": (paradetox.SOURCES, paradetox.rows),
    "paws": (paws.SOURCES, paws.rows),
    "qqp": (qqp.SOURCES, qqp.rows),
    "sgd": (sgd.SOURCES, sgd.system_rows),
    "sgd_user": (sgd.USER_SOURCES, sgd.user_rows),
    "snips": (snips.SOURCES, snips.rows),
    "tatoeba": (tatoeba.SOURCES, tatoeba.rows),
    "webnlg": (webnlg.SOURCES, webnlg.rows),
}
_MALFORMED = (ValueError, LookupError, TypeError, OSError, csv.Error, zipfile.BadZipFile, zlib.error, ParseError)


def fetch(corpus: str, split: str) -> Path:
    """The split's file in the cache, which the first call downloads and converts."""
    if corpus not in ORIGINS or split not in ORIGINS[corpus][0]:
        known = ", ".join(f"{name}/{part}" for name, (splits, _) in ORIGINS.items() for part in splits)
        raise PromptDiffusionError(f"There is no download for {corpus}/{split}; choose from {known}.")
    path = cache_folder() / corpus / f"{split}.jsonl.gz"
    if path.is_file():
        return path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(cache_folder() / "downloads.lock"):
            if not path.is_file():  # another run may have built it while this one waited
                lines = _lines(corpus, split)
                with atomic_path(path) as partial:
                    partial.write_bytes(gzip.compress(lines, mtime=0))
    except OSError as error:
        raise PromptDiffusionError(
            f"Cannot write {path} ({first_line(error)}); set PROMPTDIFFUSION_CACHE to a writable folder with room."
        ) from None
    return path


def _lines(corpus: str, split: str) -> bytes:
    splits, convert = ORIGINS[corpus]
    remedy = f"put {corpus}/{split}.jsonl.gz in a folder and pass it as --data-dir"
    files = [download(source, _raw_path(source), remedy) for source in splits[split]]
    try:
        if lines := "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in convert(files, split)):
            return lines.encode()
        cause = "no rows"
    except _MALFORMED as error:
        cause = first_line(error)
    for file in files:  # most have no checksum, so a bad one would be reused for ever
        file.unlink(missing_ok=True)
    raise PromptDiffusionError(
        f"The download of {corpus}/{split} is not in the expected format ({cause}); try again, or {remedy}."
    )


def _raw_path(source: Source) -> Path:
    """Named by address, so that splits which share a file download it once."""
    return cache_folder() / "downloads" / f"{zlib.crc32(source.url.encode()):08x}-{source.url.rpartition('/')[2]}"
