"""HWU64 (Liu et al. 2019). Its makers publish one table; the usual benchmark split is a third party's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from promptdiffusion.data.downloads import Source

_ADDRESS = "https://raw.githubusercontent.com/jianguoz/Few-Shot-Intent-Detection/fa95533/Datasets/HWU64/train/"
SOURCES = {"train": [Source(_ADDRESS + "seq.in"), Source(_ADDRESS + "label")]}


def rows(files: list[Path], split: str) -> Iterator[dict[str, Any]]:
    texts, intents = (file.read_text(encoding="utf-8").splitlines() for file in files)
    for text, intent in zip(texts, intents, strict=True):
        yield {"text": text.strip(), "intent": intent.strip()}
