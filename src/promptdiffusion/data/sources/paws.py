"""PAWS-Wiki (Zhang, Baldridge and He 2019): sentence pairs, with label 1 for a paraphrase."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow.parquet
from huggingface_hub import hf_hub_url

from promptdiffusion.data.downloads import Source

_DEV = hf_hub_url(
    "google-research-datasets/paws",
    "labeled_final/validation-00000-of-00001.parquet",
    repo_type="dataset",
    revision="161ece9501cf0a11f3e48bd356eaa82de46d6a09",
)
SOURCES = {"dev": [Source(_DEV, "7760d829453764ba342a6f562809a8ed21c2c3eec3fd9ffa544089f145d42f6d")]}


def rows(files: list[Path], split: str) -> Iterator[dict[str, Any]]:
    for row in pyarrow.parquet.read_table(files[0]).to_pylist():
        yield {"source": row["sentence1"], "text": row["sentence2"], "label": row["label"]}
