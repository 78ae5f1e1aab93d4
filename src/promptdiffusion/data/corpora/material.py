"""What a corpus offers for training, and reading its files."""

import gzip
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from promptdiffusion.data.corpus import corpus_file
from promptdiffusion.data.sources import fetch
from promptdiffusion.errors import PromptDiffusionError, first_line


class Group(NamedTuple):
    """Texts that all answer one request, which is given by its keys."""

    controls: dict[str, Any]
    texts: list[str]

    @property
    def attributes(self) -> dict[str, str]:
        return self.controls.get("attributes", {})


@dataclass
class Material:
    credit: str
    records: list[Group] = field(default_factory=list)  # each text states the attributes and nothing else
    partial: list[Group] = field(default_factory=list)  # each text states the attributes, and perhaps more
    answers: list[Group] = field(default_factory=list)  # to a prompt
    labelled: list[Group] = field(default_factory=list)  # under classes that the model should know by name
    classes: list[Group] = field(default_factory=list)  # under one label each, to be learned from examples
    paraphrases: list[Group] = field(default_factory=list)
    edits: list[Group] = field(default_factory=list)
    prose: list[Group] = field(default_factory=list)  # any tidy texts, for the tasks that are made by rule


def read_rows(folder: Path | None, corpus: str, split: str) -> list[dict[str, Any]]:
    """From the data folder or, with none given, from the corpus's makers."""
    path = fetch(corpus, split) if folder is None else corpus_file(folder, corpus, f"{split}.jsonl.gz")
    try:
        with gzip.open(path, "rt", encoding="utf-8") as file:
            return [json.loads(line) for line in file]
    except (OSError, EOFError, ValueError) as error:
        raise PromptDiffusionError(f"Cannot read {path} ({first_line(error)}); fetch the corpus again.") from None


def tidy(text: str) -> str:
    """Undo a corpus's tokenising, and give the text a capital and a full stop."""
    text = re.sub(r" (?=[.,;:!?%)]|'\w|n't)|(?<=[($]) ", "", " ".join(text.split()))
    text = re.sub(r"\bi\b", "I", text)
    asks = re.match(r"(?i)(what|who|where|when|why|how|which|is|are|can|could|do|does|will|would)\b", text)
    return text[:1].upper() + text[1:] + ("" if re.search(r"""[.!?]["')]?$""", text) else "?" if asks else ".")


def grouped(pairs: list[tuple[dict[str, str], str]]) -> list[Group]:
    """The texts of each set of attributes, each text once."""
    found: dict[tuple[tuple[str, str], ...], dict[str, None]] = {}
    for attributes, text in pairs:
        found.setdefault(tuple(attributes.items()), {})[text] = None
    return [Group({"attributes": dict(key)}, list(texts)) for key, texts in found.items()]
