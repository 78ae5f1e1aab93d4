"""Tatoeba's English sentences, from three lists of translations. The lists grow and have no versions to pin."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from promptdiffusion.data.downloads import Source

_LANGUAGES = ("fra", "deu", "spa")
_LISTS = [Source(f"https://www.manythings.org/anki/{language}-eng.zip") for language in _LANGUAGES]
SOURCES = {"sentences": _LISTS, "paraphrases": _LISTS}
FEWEST_WORDS = 5


def rows(files: list[Path], split: str) -> Iterable[dict[str, Any]]:
    """Paraphrases are the sentences that share a translation."""
    sharing: dict[tuple[str, str], set[str]] = {}
    for language, file in zip(_LANGUAGES, files, strict=True):
        with ZipFile(file) as archive:
            lines = archive.read(f"{language}.txt").decode("utf-8-sig").split("\n")
        for english, translation, *_ in (line.strip().split("\t") for line in lines if line.strip()):
            sharing.setdefault((language, translation), set()).add(english)
    if split == "sentences":
        return ({"text": text} for text in sorted(set().union(*sharing.values())) if len(text.split()) >= FEWEST_WORDS)
    return ({"texts": texts} for texts in sorted({tuple(sorted(own)) for own in sharing.values() if len(own) > 1}))
