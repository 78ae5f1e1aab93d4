"""Samplers: from noise, through a list of noise levels, to a clean latent."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Protocol

from torch import Tensor

from promptdiffusion.diffusion.process import Denoiser, posterior, scales
from promptdiffusion.errors import PromptDiffusionError

Noise = Callable[[], Tensor]


class Sampler(Protocol):
    """`levels` holds log SNRs, noisiest first. Each call of `noise` draws a fresh `[B, K, D]` sample."""

    def __call__(self, denoiser: Denoiser, levels: Tensor, noise: Noise, /) -> Tensor: ...


def ancestral(denoiser: Denoiser, levels: Tensor, noise: Noise) -> Tensor:
    """DDPM: draw each step from the posterior around the clean estimate."""
    z_t = noise()
    for t, s in pairwise(levels):
        mean, deviation = posterior(estimate(denoiser, z_t, t), z_t, t, s)
        z_t = mean + deviation * noise()
    return estimate(denoiser, z_t, levels[-1])


def ddim(denoiser: Denoiser, levels: Tensor, noise: Noise) -> Tensor:
    """Deterministic and first order."""
    z_t = noise()
    for t, s in pairwise(levels):
        z_t = _deterministic_step(estimate(denoiser, z_t, t), z_t, t, s)
    return estimate(denoiser, z_t, levels[-1])


def dpm2m(denoiser: Denoiser, levels: Tensor, noise: Noise) -> Tensor:
    """DPM-Solver++(2M): second order, by extending the line through the last two clean estimates."""
    z_t = noise()
    previous: tuple[Tensor, float] | None = None
    for t, s in pairwise(levels):
        z0_hat = midpoint = estimate(denoiser, z_t, t)
        stride = float(s - t)
        if previous is not None:
            last_z0_hat, last_stride = previous
            midpoint = z0_hat + (z0_hat - last_z0_hat) * stride / (2 * last_stride)
        z_t, previous = _deterministic_step(midpoint, z_t, t, s), (z0_hat, stride)
    return estimate(denoiser, z_t, levels[-1])


SAMPLERS: dict[str, Sampler] = {"ancestral": ancestral, "ddim": ddim, "dpm2m": dpm2m}


def sample(sampler: Sampler, denoiser: Denoiser, levels: Tensor, noise: Noise, shape: Sequence[int]) -> Tensor:
    """Run a sampler, which may be a user's own, and refuse what no decoder could read."""
    z0 = sampler(denoiser, levels, noise)
    if not isinstance(z0, Tensor) or z0.shape != tuple(shape):
        got = f"the shape {list(z0.shape)}" if isinstance(z0, Tensor) else type(z0).__name__
        raise PromptDiffusionError(f"The sampler returned {got}; return a tensor shaped as its noise, {list(shape)}.")
    if not z0.isfinite().all():
        raise PromptDiffusionError(
            "The sampler returned NaN or infinity; check your own sampler or denoiser, or use --precision fp32."
        )
    return z0.float()


def estimate(denoiser: Denoiser, z_t: Tensor, level: Tensor) -> Tensor:
    """Call the denoiser with one noise level for the whole batch."""
    return denoiser(z_t, z_t.new_full((len(z_t),), float(level)))


def _deterministic_step(z0_hat: Tensor, z_t: Tensor, t: Tensor, s: Tensor) -> Tensor:
    (alpha_t, sigma_t), (alpha_s, sigma_s) = scales(t, z_t), scales(s, z_t)
    return alpha_s * z0_hat + sigma_s * (z_t - alpha_t * z0_hat) / sigma_t
