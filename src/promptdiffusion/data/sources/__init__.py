"""Corpora from their makers, converted once to gzipped JSON lines."""

from pathlib import Path


def fetch(corpus: str, split: str) -> Path:
    raise NotImplementedError
