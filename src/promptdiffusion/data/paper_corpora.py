"""The corpora by name."""

from pathlib import Path
from typing import Literal

from promptdiffusion.data.ag_news import AGNews, HubAGNews
from promptdiffusion.data.corpus import LabelledText
from promptdiffusion.data.e2e import E2E
from promptdiffusion.data.e2e_variants import placeholder_variants, with_variants
from promptdiffusion.data.imdb import IMDB

CorpusName = Literal["e2e", "imdb", "ag_news"]
ClassCorpus = IMDB | AGNews  # each text has one class
Corpus = E2E | ClassCorpus

CORPORA: dict[CorpusName, type[Corpus]] = {"e2e": E2E, "imdb": IMDB, "ag_news": AGNews}


def open_corpus(name: CorpusName, folder: str | Path | None, resumes_format_2: bool = False) -> Corpus:
    if resumes_format_2 and folder is None and name == AGNews.name:
        return HubAGNews()
    return CORPORA[name](None if folder is None else Path(folder))


def training_texts(corpus: Corpus, variants: float, placeholders: float, seed: int) -> list[LabelledText]:
    """The corpus's own and, for E2E, those made by rule."""
    if not isinstance(corpus, E2E):
        return corpus.train
    texts = with_variants(corpus.train, variants, seed)
    return texts + placeholder_variants(texts, placeholders / (1 + variants), seed)
