"""What stands beside every control score: fluency, variety, repeats and copying."""

import math
from collections.abc import Sequence
from dataclasses import fields
from functools import cached_property
from pathlib import Path

from promptdiffusion.controls import faults_of
from promptdiffusion.controls.control import Brief
from promptdiffusion.data.corpora import CORPORA
from promptdiffusion.metrics.diversity import trigrams
from promptdiffusion.metrics.overlap import CopyFinder, words
from promptdiffusion.model.config import ModelConfig
from promptdiffusion.model.outside_models import LanguageModel
from promptdiffusion.request import Request
from promptdiffusion.research.intervals import Score, bootstrap, distinct_count, percentage


class Quality:
    def __init__(self, config: ModelConfig, data_dir: Path | None, fluency: LanguageModel) -> None:
        self._config, self._folder, self._fluency = config, data_dir, fluency

    def of(self, texts: Sequence[str], requests: Sequence[Request]) -> dict[str, Score]:
        written = [text for text in texts if text]
        grams = [trigrams(words(text)) for text in written]
        return {
            "Perplexity": self.perplexity(written),
            "Words": Score.exact(sum(len(words(text)) for text in written) / len(written)),
            "Distinct trigrams %": distinct_count(grams).as_share_of(sum(map(len, grams))),
            "Copied %": percentage([*map(self._training_texts.has, written)]),
        } | self.flaws(texts, requests)

    def flaws(self, texts: Sequence[str], requests: Sequence[Request]) -> dict[str, Score]:
        faults = [faults_of(text, Brief.of(r, self._config.classes)) for text, r in zip(texts, requests, strict=True)]
        return {
            "Repeats %": percentage([any(fault.is_repeat for fault in own) for own in faults]),
            "No text %": percentage([not text for text in texts]),
        }

    def perplexity(self, texts: Sequence[str]) -> Score:
        return Score(*map(math.exp, bootstrap(self._fluency.losses(texts))))

    @cached_property
    def _training_texts(self) -> CopyFinder:
        materials = [CORPORA[name](self._folder) for name in self._config.training["mix"]]
        parts = [getattr(own, part.name) for own in materials for part in fields(own) if part.name != "credit"]
        return CopyFinder({text for groups in parts for group in groups for text in group.texts})
