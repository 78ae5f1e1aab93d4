"""SUNDAE (Savinov et al. 2022): a chain that rewrites random words again and again, and learns from its own drafts."""

from functools import partial

import torch
from torch import Generator, Tensor
from torch.nn.functional import cross_entropy

from promptdiffusion.research.baselines.conditioned import (
    SHAPE,
    Canvas,
    Conditioned,
    Predictor,
    WordPredictor,
    spread_shares,
)
from promptdiffusion.research.baselines.config import KINDS
from promptdiffusion.research.baselines.draws import Draws
from promptdiffusion.research.baselines.rival import System
from promptdiffusion.settings import Sampling

UNROLLED_STEPS = 2
UPDATED_SHARE = 0.3  # of the words at each step: neighbours that change at once can undo each other for ever


class SUNDAE(Conditioned):
    denoiser: WordPredictor

    def loss(self, canvas: Canvas, generator: Generator) -> Tensor:
        noise = torch.randint(self.vocabulary.first_word, self.vocabulary.size, canvas.words.shape, generator=generator)
        predict = partial(self.denoiser, canvas=canvas)
        return unrolled_loss(predict, canvas.words, canvas.is_free, noise.to(canvas.words), generator)

    def sample(self, canvas: Canvas, sampling: Sampling, draws: Draws) -> Tensor:
        noise = self.vocabulary.first_word + (draws.uniform(canvas.words) * len(self.config.words)).long()
        predict = self.denoiser.bind(canvas, sampling.temperature)
        return rewrite(predict, noise.where(canvas.is_free, canvas.words), canvas.is_free, sampling.steps, draws)


def unrolled_loss(predict: Predictor, words: Tensor, is_free: Tensor, noise: Tensor, generator: Generator) -> Tensor:
    """The mean cross-entropy of the chain's first steps, from a text with a uniform share of its words made `noise`."""
    is_corrupted = (
        torch.rand(words.shape, generator=generator).to(words.device) < spread_shares(words, generator)[:, None]
    )
    draft, losses = noise.where(is_free & is_corrupted, words), []
    for _ in range(UNROLLED_STEPS):
        logits = predict(draft)[is_free]
        losses.append(cross_entropy(logits, words[is_free]))
        if len(losses) < UNROLLED_STEPS:
            draws = Draws([int(torch.randint(2**31, (), generator=generator))])
            draft = words.masked_scatter(is_free, draws.choose(logits.detach()[None]))
    return torch.stack(losses).mean()


def rewrite(predict: Predictor, words: Tensor, is_free: Tensor, steps: int, draws: Draws) -> Tensor:
    """The first step redraws every word, so that none of the noise can outlast a short chain."""
    for step in range(steps):
        is_updated = is_free & (draws.uniform(words) < (UPDATED_SHARE if step else 1))
        words = draws.choose(predict(words)).where(is_updated, words)
    return words


SYSTEM = System("sundae", "SUNDAE", SUNDAE, SHAPE, dict.fromkeys(KINDS, Sampling(steps=50, temperature=0.7)))
