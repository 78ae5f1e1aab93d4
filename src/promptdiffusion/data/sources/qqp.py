"""Quora Question Pairs (Iyer, Dandekar and Csernai 2017), with the held-out pairs of DiffuSeq (Gong et al. 2023)."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow.parquet
from huggingface_hub import hf_hub_url

from promptdiffusion.data.corpus import squeeze
from promptdiffusion.data.downloads import Source

_ADDRESS = "https://raw.githubusercontent.com/Shark-NLP/DiffuSeq/4764c7c/datasets/QQP/"
_GLUE = hf_hub_url("nyu-mll/glue", "qqp/train-00000-of-00001.parquet", repo_type="dataset")
_FILES = [Source(_ADDRESS + "valid.jsonl"), Source(_ADDRESS + "test.jsonl"), Source(_GLUE)]
SOURCES = dict.fromkeys(("train", "dev", "test"), _FILES)


def rows(files: list[Path], split: str) -> Iterator[dict[str, Any]]:
    """The training pairs are GLUE's duplicates, less those that share a question with a held-out pair."""
    dev, test = ([(row["src"], row["trg"]) for row in map(json.loads, f.read_bytes().splitlines())] for f in files[:2])
    pairs = dev if split == "dev" else test
    if split == "train":
        held_out = {squeeze(question) for pair in dev + test for question in pair}
        table = pyarrow.parquet.read_table(files[2]).to_pylist()
        duplicates = ((row["question1"], row["question2"]) for row in table if row["label"] == 1)
        pairs = [pair for pair in duplicates if held_out.isdisjoint(map(squeeze, pair))]
    return ({"source": source, "text": text} for source, text in pairs)
