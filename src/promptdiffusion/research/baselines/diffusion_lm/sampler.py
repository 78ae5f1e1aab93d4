"""From noise to words, with infilling and classifier guidance."""

from dataclasses import dataclass

import torch
from torch import Tensor

from promptdiffusion.diffusion.process import posterior, scales
from promptdiffusion.research.baselines.diffusion_lm.guides import Guide, Network
from promptdiffusion.research.baselines.diffusion_lm.noise import WordNoise
from promptdiffusion.research.baselines.diffusion_lm.variant import Variant
from promptdiffusion.research.baselines.diffusion_lm.vectors import WordVectors
from promptdiffusion.research.baselines.draws import Draws
from promptdiffusion.research.baselines.vocabulary import END, MASK, UNKNOWN

FREE = -1  # a place whose word is not given
UNGUIDED_SHARE = 0.05  # of the steps, at the end


@dataclass(frozen=True)
class WordSampler:
    denoiser: Network
    vectors: WordVectors
    noise: WordNoise
    variant: Variant

    def __call__(self, given: Tensor, steps: int, draws: Draws, guide: Guide | None) -> Tensor:
        """`given` holds the words to fill in around, and `FREE` elsewhere."""
        is_given, known = given != FREE, self.vectors.table[given.clamp(min=0)]
        barred = self._barred(given)
        times = torch.arange(steps, 0, -1, device=given.device)[:, None].expand(-1, len(given)) / steps
        z, levels = draws.normal(known), self.noise.log_snr(times[0], given.clamp(min=0))
        for step in range(1, steps):
            draft = self._draft(z, times[step - 1], barred, draws)
            wanted = self.noise.log_snr(times[step], given.where(is_given, draft))
            mean, deviation, levels = self._next(self.vectors.table[draft], z, levels, wanted)
            z = mean + deviation * draws.normal(z)
            if guide and step <= steps * (1 - UNGUIDED_SHARE):
                z = guide(z, times[step], mean, deviation)
            z = known.where(is_given[..., None], z)
        scores = self.scores(self.denoiser(z, times[-1]))
        return given.where(is_given, (scores + barred).argmax(-1))

    def scores(self, vectors: Tensor) -> Tensor:
        """`[B, K, V]`, highest for the word that a vector is read as."""
        if self.variant.uses_head:
            return self.vectors.logits(vectors)
        # BERT cannot tell " is" from a rare "is" with no space before it, so there the commoner word is favoured.
        return self.vectors.nearness(vectors) - (self.noise.rarity if self.variant.uses_bert else 0)

    def _barred(self, given: Tensor) -> Tensor:
        """`[B, 1, V]`, to add to the scores. Where the end is given, a small denoiser would still end sooner."""
        barred = torch.zeros(len(given), 1, len(self.vectors.table), device=given.device)
        barred[..., [MASK, UNKNOWN]] = -torch.inf
        barred[(given == END).any(1), :, : END + 1] = -torch.inf
        return barred

    def _draft(self, z: Tensor, time: Tensor, barred: Tensor, draws: Draws) -> Tensor:
        """The words whose vectors the next step moves towards. Without this clamping, a small denoiser drifts."""
        scores = self.scores(self.denoiser(z, time)) + barred
        return draws.choose(scores) if self.variant.order == "masked" else scores.argmax(-1)

    def _next(self, z0_hat: Tensor, z: Tensor, levels: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The next step's mean, deviation and noise levels."""
        clean = z0_hat.flatten(0, 1)
        if self.variant.order == "masked":
            alpha, deviation = scales(wanted, clean)
            mean = alpha * clean
        else:
            wanted = wanted.maximum(levels)  # a new draft may rank a word higher, but noise is not added back
            mean, deviation = posterior(clean, z.flatten(0, 1), levels, wanted)
        return mean.view_as(z), deviation.view(*z.shape[:2], 1), wanted
