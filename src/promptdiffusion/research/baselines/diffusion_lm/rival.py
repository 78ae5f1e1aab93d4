"""The five as one rival: what is trained, and how a goal steers the sampler."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Generator, Tensor
from torch.nn.functional import cross_entropy

from promptdiffusion.diffusion.schedules import SQUARE_ROOT_STEPS, square_root
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.research.baselines.config import RivalConfig
from promptdiffusion.research.baselines.diffusion_lm.bert_vectors import BertVectors
from promptdiffusion.research.baselines.diffusion_lm.guides import guide_for
from promptdiffusion.research.baselines.diffusion_lm.networks import NoisyClassifier, WordDenoiser
from promptdiffusion.research.baselines.diffusion_lm.noise import WordNoise, noised
from promptdiffusion.research.baselines.diffusion_lm.sampler import FREE, WordSampler
from promptdiffusion.research.baselines.diffusion_lm.variant import Variant
from promptdiffusion.research.baselines.diffusion_lm.vectors import LearnedVectors, WordVectors
from promptdiffusion.research.baselines.draws import Draws
from promptdiffusion.research.baselines.goals import Goal
from promptdiffusion.research.baselines.rival import Rival, Stage
from promptdiffusion.research.baselines.texts import TaggedText
from promptdiffusion.research.baselines.vocabulary import END, MASK, PAD
from promptdiffusion.settings import Sampling

DENOISER_SHARE = 0.85
CEILING_TEXTS = 200
_LAST_SIGNAL, _FIRST_SIGNAL = square_root(torch.tensor([1.0, 0.0])).sigmoid().tolist()


class DiffusionLM(Rival):
    def __init__(self, config: RivalConfig, runtime: Runtime, variant: Variant) -> None:
        super().__init__(config, runtime)
        self.variant = variant
        vectors = (
            BertVectors(config, self.vocabulary, runtime, uses_head=variant.uses_head)
            if variant.uses_bert
            else LearnedVectors(self.vocabulary.size, config.shape.vector_width)
        )
        self.denoiser = WordDenoiser(config.shape, vectors)
        self.classifier = NoisyClassifier(config)
        self.noise = WordNoise(variant.order, self.vocabulary)

    @property
    def vectors(self) -> WordVectors:
        return self.denoiser.vectors

    @property
    def encodes_texts(self) -> bool:
        return self.variant.uses_bert

    def fit(self, texts: Sequence[TaggedText]) -> None:
        words = self._words(texts)
        self.noise.fit(words)
        if isinstance(self.vectors, BertVectors):
            self.vectors.fit(texts, words)

    @torch.no_grad()
    def checks(self, texts: Sequence[TaggedText]) -> dict[str, float]:
        if self.variant.order == "masked":  # its head never reads clean vectors
            return {}
        words = self._words(texts[:CEILING_TEXTS])
        found = self._sampler.scores(self.vectors.of(texts[:CEILING_TEXTS], words)).argmax(-1)
        return {"words recovered from clean vectors %": 100 * float((found == words)[words != PAD].float().mean())}

    def stages(self, texts: Sequence[TaggedText], seed: int) -> list[Stage]:
        return [
            self.stage("denoiser", DENOISER_SHARE, self._denoiser_loss, texts, seed),
            self.stage("classifier", 1 - DENOISER_SHARE, self._classifier_loss, texts, seed),
        ]

    def tokens_of(self, text: TaggedText) -> int:
        return self.config.shape.positions

    def write_alike(self, goals: Sequence[Goal], seeds: Sequence[int], sampling: Sampling) -> list[str]:
        given = torch.full((len(goals), self.config.shape.positions), FREE, device=self.runtime.device)
        for row, goal in zip(given, goals, strict=True):
            row[0] = self.vocabulary.starts[goal.domain]
            if goal.words:
                row[goal.words + 1 :], row[goal.words + 1 : goal.words + 2] = PAD, END
        guide = None
        if "guidance" in sampling.model_fields_set:
            guide = guide_for(self.variant, goals[0].kind, partial(self.classifier, goals=goals), sampling.guidance)
        return self.vocabulary.decode(self._sampler(given, sampling.steps, Draws(seeds), guide))

    @property
    def _sampler(self) -> WordSampler:
        return WordSampler(self.denoiser, self.vectors, self.noise, self.variant)

    def _denoiser_loss(self, texts: list[TaggedText], generator: Generator) -> Tensor:
        words, time, z0, z_t = self._noised(texts, generator)
        z0_hat = self.denoiser(z_t, time)
        if self.variant.order == "masked":
            logits = self.vectors.logits(z0_hat)
            masked = words.masked_fill(self.noise.own_times(time - 1 / SQUARE_ROOT_STEPS, words) == 1, MASK)
            return ((1 - time) * _word_loss(logits, words) + _word_loss(logits, masked)).mean()
        if self.variant.uses_bert:
            reading = _word_loss(self.vectors.logits(z0_hat), words).mean() if self.variant.uses_head else 0
            return (z0_hat - z0).square().mean() + reading
        is_first_step = (time * SQUARE_ROOT_STEPS < 1.5)[:, None, None]
        error = (z0_hat - self.vectors.table[words].where(is_first_step, z0)).square().mean()
        return error + _LAST_SIGNAL * z0.square().mean() + _word_loss(self.vectors.logits(z0), words).mean()

    def _classifier_loss(self, texts: list[TaggedText], generator: Generator) -> Tensor:
        with torch.no_grad():
            _, time, _, z_t = self._noised(texts, generator)
        return self.classifier.loss(z_t, time, texts)

    def _noised(self, texts: list[TaggedText], generator: Generator) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The words, a time for each text, and its vectors before and after the noise."""
        words = self._words(texts)
        z0 = self.vectors.of(texts, words)
        time = (torch.randint(SQUARE_ROOT_STEPS, (len(texts),), generator=generator).to(z0) + 1) / SQUARE_ROOT_STEPS
        jitter, eps = torch.randn(2, *z0.shape, generator=generator).to(z0)
        if not self.variant.uses_bert:
            z0 = z0 + (1 - _FIRST_SIGNAL) ** 0.5 * jitter
        return words, time, z0, noised(z0, eps, self.noise.log_snr(time, words))

    def _words(self, texts: Sequence[TaggedText]) -> Tensor:
        return self.vocabulary.encode(texts, self.config.shape.positions).to(self.runtime.device)


def _word_loss(logits: Tensor, words: Tensor) -> Tensor:
    """`[B]`"""
    return cross_entropy(logits.flatten(0, 1), words.flatten(), reduction="none").view_as(words).mean(1)
