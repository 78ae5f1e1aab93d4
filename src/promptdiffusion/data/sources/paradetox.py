"""ParaDetox (Logacheva et al. 2022): toxic sentences, each with one to three neutral rewrites."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from promptdiffusion.data.downloads import Source

SOURCES = {"train": [Source("https://raw.githubusercontent.com/s-nlp/paradetox/d97b17d/paradetox/paradetox.tsv")]}
HELD_OUT = 670  # the file's last rows, kept for testing


def rows(files: list[Path], split: str) -> Iterator[dict[str, Any]]:
    with files[0].open(encoding="utf-8", newline="") as file:
        table = list(csv.DictReader(file, delimiter="\t", restval=""))
    for row in table[:-HELD_OUT]:
        texts = (row[f"neutral{number}"].strip() for number in (1, 2, 3))
        yield {"source": row["toxic"].strip(), "texts": [text for text in texts if text]}
