"""What training and evaluation need of any corpus."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from promptdiffusion.data.tables.reading import read_columns
from promptdiffusion.errors import PromptDiffusionError

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class LabelledText:
    text: str
    record: dict[str, str]  # what the writer was asked to say; empty for a text that only has a class
    stated: dict[str, str]  # the part of the record that the text does say, or its class
    is_variant: bool = False  # made by rule from a human text
    domain: str = ""  # empty for a user's own text

    @property
    def states_whole_record(self) -> bool:
        return self.stated == self.record


def squeeze(text: str) -> str:
    """The text without case, spaces or final stop: equal for two spellings of one sentence."""
    return "".join(text.casefold().split()).rstrip(".!?")


def percentile(text: str) -> int:
    """A number below 100 that follows from the text alone, so that a split does not depend on the order of rows."""
    return zlib.crc32(squeeze(text).encode()) % 100


def distinct(texts: Iterable[LabelledText], without: Iterable[LabelledText] = ()) -> list[LabelledText]:
    """Each text once, in an order that follows from the texts alone."""
    found = {squeeze(text.text): text for text in texts}
    keys = found.keys() - {squeeze(text.text) for text in without}
    return [found[key] for key in sorted(keys, key=lambda key: (zlib.adler32(key.encode()) % 9973, key))]


def spread(items: Sequence[T], count: int) -> list[T]:
    """Up to `count` items, evenly spaced."""
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def corpus_file(folder: Path, corpus: str, name: str) -> Path:
    """The data folder holds a folder for each corpus, or is that corpus's own."""
    path = folder / corpus / name if (folder / corpus).is_dir() else folder / name
    if not path.is_file():
        raise PromptDiffusionError(
            f"{folder} holds no {corpus}/{name}; check --data-dir, or leave it out to download the corpus."
        )
    return path


def read_classed_parquet(path: Path, classes: Sequence[str]) -> list[tuple[str, str]]:
    """Each row's `text`, and the class that its `label` numbers."""
    rows = [cells for _, cells in read_columns(path, ("text", "label")) if any(cells)]
    names = {str(number): name for number, name in enumerate(classes)}
    if {label for _, label in rows} != names.keys():
        raise PromptDiffusionError(f"The labels in {path} are not 0 to {len(classes) - 1}; use the corpus's own file.")
    return [(text, names[label]) for text, label in rows]
