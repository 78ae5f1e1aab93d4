"""WebNLG 3.0 in English (Castro Ferreira et al. 2020). For evaluation only: it is under CC BY-NC-SA 4.0."""

from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

from promptdiffusion.data.downloads import Source

_COMMIT = "587fa698bec705efbefe72a235a6019c2b9b8b6c"
_ARCHIVE = Source(f"https://gitlab.com/shimorina/webnlg-dataset/-/archive/{_COMMIT}/webnlg-dataset-{_COMMIT}.zip")
_FILES = {"dev": "dev/?triples/*.xml", "test": "test/rdf-to-text-generation-test-data-with-refs-en.xml"}
SOURCES = {split: [_ARCHIVE] for split in _FILES}
UNSEEN = ("Film", "MusicalWork", "Scientist")  # the categories that its training split lacks


def rows(files: list[Path], split: str) -> Iterator[dict[str, Any]]:
    with ZipFile(files[0]) as archive:
        names = sorted(name for name in archive.namelist() if fnmatch(name, f"*/release_v3.0/en/{_FILES[split]}"))
        entries = [entry for name in names for entry in ElementTree.fromstring(archive.read(name)).iter("entry")]
    for entry in entries:
        category = entry.attrib["category"]
        yield {
            "category": category,
            "triples": [triple.split(" | ") for triple in _texts(entry, "modifiedtripleset/mtriple")],
            "texts": _texts(entry, "lex"),
        } | ({"unseen": category in UNSEEN} if split == "test" else {})


def _texts(entry: ElementTree.Element, path: str) -> list[str]:
    return [element.text.strip() for element in entry.findall(path) if element.text]
