"""The variational bound on the negative log-likelihood, term by term (DDPM, equation 5)."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from promptdiffusion.diffusion.process import Denoiser, add_noise, scales
from promptdiffusion.diffusion.samplers import Noise, estimate


@dataclass(frozen=True)
class Bound:
    """Nats for each sample."""

    prior: Tensor  # L_T, `[B]`
    steps: Tensor  # L_T-1 down to L_1, `[T - 1, B]`
    reconstruction: Tensor  # L_0, `[B]`

    @property
    def total(self) -> Tensor:
        return self.prior + self.steps.sum(0) + self.reconstruction


def variational_bound(
    denoiser: Denoiser, z0: Tensor, levels: Tensor, noise: Noise, reconstruction: Callable[[Tensor], Tensor]
) -> Bound:
    """One draw a term. `reconstruction` gives -log p(data | z_1) from the least noisy latent."""
    steps = []
    for t, s in pairwise(levels):
        error = z0 - estimate(denoiser, add_noise(z0, noise(), t), t)
        # The two Gaussians share a variance, so their KL reduces to a weighted squared error.
        steps.append(float(s.exp() - t.exp()) / 2 * error.square().flatten(1).sum(1))
    alpha, sigma = scales(levels[0], z0)
    prior = ((alpha * z0).square() - alpha.square() - 2 * sigma.log()).flatten(1).sum(1) / 2
    return Bound(prior, torch.stack(steps), reconstruction(add_noise(z0, noise(), levels[-1])))
