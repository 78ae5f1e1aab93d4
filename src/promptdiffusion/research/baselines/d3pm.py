"""D3PM with an absorbing state (Austin et al. 2021): noise masks words, and sampling unmasks them.

With beta_t = 1 / (T - t + 1), a word is masked by step t with chance t / T, and a step back unmasks it with chance
1 / t. The ideal prediction of a masked word does not depend on t, so the network is not told it.
"""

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
from promptdiffusion.research.baselines.vocabulary import MASK
from promptdiffusion.settings import Sampling

STEPS = 1000
PREDICTION_WEIGHT = 0.01  # the paper's lambda


class D3PM(Conditioned):
    denoiser: WordPredictor

    def loss(self, canvas: Canvas, generator: Generator) -> Tensor:
        return hybrid_loss(partial(self.denoiser, canvas=canvas), canvas.words, canvas.is_free, generator)

    def sample(self, canvas: Canvas, sampling: Sampling, draws: Draws) -> Tensor:
        predict = self.denoiser.bind(canvas, sampling.temperature)
        return unmask(predict, canvas.words, canvas.is_free, sampling.steps, draws)


def hybrid_loss(predict: Predictor, words: Tensor, is_free: Tensor, generator: Generator, steps: int = STEPS) -> Tensor:
    """For a word, summed over the steps: KL(q(x_t-1 | x_t, x_0) || p(x_t-1 | x_t)) + lambda * -log p(x_0 | x_t).

    The KL is 0 where x_t shows the word, and -log p(x_0 | x_t) / t where it is masked.
    """
    step = (spread_shares(words, generator) * steps).floor()[:, None] + 1
    is_masked = is_free & (torch.rand(words.shape, generator=generator).to(step) < step / steps)
    logits = predict(words.masked_fill(is_masked, MASK))
    surprise = cross_entropy(logits[is_masked], words[is_masked], reduction="none")
    weights = (1 / step + PREDICTION_WEIGHT).expand_as(words)[is_masked]
    return steps * (weights * surprise).sum() / is_free.sum()


def unmask(predict: Predictor, words: Tensor, is_free: Tensor, steps: int, draws: Draws) -> Tensor:
    """The reverse chain. Each word's step is uniform, so those are drawn first and the idle steps are skipped."""
    due = ((draws.uniform(words) * steps).floor() + 1) * is_free
    words = words.masked_fill(is_free, MASK)
    while due.any():
        is_due = (due > 0) & (due == due.amax(1, keepdim=True))
        words, due = draws.choose(predict(words)).where(is_due, words), due.masked_fill(is_due, 0)
    return words


SYSTEM = System("d3pm", "D3PM, absorbing", D3PM, SHAPE, dict.fromkeys(KINDS, Sampling(steps=STEPS, temperature=0.7)))
