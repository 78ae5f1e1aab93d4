"""Fitting a user's texts to a model's limit, at sentence ends."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from promptdiffusion.data.corpus import LabelledText
from promptdiffusion.metrics.sentences import split_sentences

_ANY_SENTENCE_END = re.compile(r"(?<=[.!?]) ")  # for text with no capitals

CountTokens = Callable[[Sequence[str]], list[int]]


@dataclass
class FittedTexts:
    limit: int  # in tokens
    texts: list[LabelledText] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)  # where each text came from
    tokens: list[int] = field(default_factory=list)  # and its length
    shortened: list[int] = field(default_factory=list)  # the rows that were cut or split
    unfit: list[int] = field(default_factory=list)  # and those with no sentence that is short enough


def fit_texts(texts: Mapping[int, LabelledText], count: CountTokens, limit: int, *, split: bool) -> FittedTexts:
    fitted = FittedTexts(limit)
    for (row, text), tokens in zip(texts.items(), count([t.text for t in texts.values()]), strict=True):
        pieces = [(text, tokens)]
        if tokens > limit:
            # A part of a text would not be what its source or its record asks for.
            parts = () if text.record else _pieces(text.text, count, limit)
            pieces = [(replace(text, text=piece), size) for piece, size in parts]
            (fitted.shortened if pieces else fitted.unfit).append(row)
        for piece, size in pieces if split else pieces[:1]:
            fitted.texts.append(piece)
            fitted.rows.append(row)
            fitted.tokens.append(size)
    return fitted


def _pieces(text: str, count: CountTokens, limit: int) -> Iterator[tuple[str, int]]:
    """Runs of whole sentences, and their tokens. A sentence that is too long alone is left out."""
    sentences = split_sentences(text)
    sentences = _ANY_SENTENCE_END.split(text) if len(sentences) == 1 else sentences
    run: list[str] = []
    total = 0
    for sentence, tokens in zip(sentences, count(sentences), strict=True):
        if run and total + tokens > limit:
            yield " ".join(run), total
            run, total = [], 0
        if tokens <= limit:
            run.append(sentence)
            total += tokens
    if run:
        yield " ".join(run), total
