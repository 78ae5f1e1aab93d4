"""DiffuSeq (Gong et al. 2023): Gaussian diffusion over one sequence of word vectors, whose given part gets no noise."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import cross_entropy

from promptdiffusion.diffusion.process import add_noise, posterior
from promptdiffusion.diffusion.schedules import noise_levels, square_root
from promptdiffusion.metrics.overlap import rouge_l
from promptdiffusion.model.layers import mlp, normalise, waves
from promptdiffusion.research.baselines.conditioned import SHAPE, Canvas, Conditioned, Reader, spread_shares
from promptdiffusion.research.baselines.config import KINDS, Shape
from promptdiffusion.research.baselines.draws import Draws
from promptdiffusion.research.baselines.goals import Goal
from promptdiffusion.research.baselines.rival import System
from promptdiffusion.seeds import derive_seed
from promptdiffusion.settings import Sampling

CANDIDATES = 10  # for each rewording, as in the paper


class VectorDenoiser(nn.Module):
    def __init__(self, shape: Shape, hints: int, words: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, shape.vector_width)
        nn.init.normal_(self.embedding.weight, std=0.2)  # small, so that a short run can turn them far
        self.vectors, self.time = mlp(shape.vector_width, shape.width, shape.width), mlp(32, shape.width, shape.width)
        self.reader, self.out = Reader(shape, hints), mlp(shape.width, shape.width, shape.vector_width)

    @property
    def table(self) -> Tensor:
        """`[V, D]`. One length for all takes the place of the paper's penalty on their size."""
        return normalise(self.embedding.weight)

    def forward(self, z_t: Tensor, log_snr: Tensor, canvas: Canvas) -> Tensor:
        return self.out(self.reader(self.vectors(z_t) + self.time(waves(log_snr))[:, None], canvas)).float()


class DiffuSeq(Conditioned):
    network = VectorDenoiser
    denoiser: VectorDenoiser

    def loss(self, canvas: Canvas, generator: Generator) -> Tensor:
        """Equation 2, but the rounding term reads the estimate, which teaches a small network far sooner."""
        table, is_free = self.denoiser.table, canvas.is_free
        z0 = nn.functional.embedding(canvas.words, table)
        # The root favours the noisy steps, whose loss is the largest, as the paper's importance sampling does.
        log_snr = square_root(spread_shares(z0, generator).sqrt())
        z_t = add_noise(z0, torch.randn(z0.shape, generator=generator).to(z0), log_snr)
        z0_hat = self.denoiser(z_t.where(is_free[..., None], z0), log_snr, canvas)[is_free]
        return (z0_hat - z0[is_free]).square().mean() + cross_entropy(z0_hat @ table.T, canvas.words[is_free])

    def sample(self, canvas: Canvas, sampling: Sampling, draws: Draws) -> Tensor:
        return denoise(partial(self.denoiser, canvas=canvas), self.denoiser.table, canvas, sampling.steps, draws)

    def write_alike(self, goals: Sequence[Goal], seeds: Sequence[int], sampling: Sampling) -> list[str]:
        count = CANDIDATES if goals[0].kind == "edit" else 1
        own_seeds = [derive_seed(seed, candidate) for seed in seeds for candidate in range(count)]
        texts = super().write_alike([goal for goal in goals for _ in range(count)], own_seeds, sampling)
        return [least_risky(texts[start : start + count]) for start in range(0, len(texts), count)]


def denoise(
    denoiser: Callable[[Tensor, Tensor], Tensor], table: Tensor, canvas: Canvas, steps: int, draws: Draws
) -> Tensor:
    """Ancestral sampling with anchoring: each estimate is rounded to words, and the given part is put back."""
    given = table[canvas.words]
    levels = noise_levels(square_root, steps).to(given)[:, None].expand(-1, len(given))
    z_t = draws.normal(given)
    for step, log_snr in enumerate(levels, 1):
        z0_hat = denoiser(z_t.where(canvas.is_free[..., None], given), log_snr)
        words = (z0_hat @ table.T).masked_fill(~canvas.is_writable, -torch.inf).argmax(-1)
        if step < steps:
            mean, deviation = posterior(table[words], z_t, log_snr, levels[step])
            z_t = mean + deviation * draws.normal(given)
    return words.where(canvas.is_free, canvas.words)


def least_risky(texts: Sequence[str]) -> str:
    """Minimum Bayes risk: the text that is most like the others."""
    return max(texts, key=lambda text: rouge_l([text] * len(texts), texts).sum())


SYSTEM = System(
    "diffuseq", "DiffuSeq", DiffuSeq, SHAPE, {**dict.fromkeys(KINDS, Sampling(steps=50)), "edit": Sampling(steps=20)}
)
