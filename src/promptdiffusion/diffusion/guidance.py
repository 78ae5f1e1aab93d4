"""Guidance takes denoisers and returns one, so no sampler needs to know of it."""

from torch import Tensor

from promptdiffusion.diffusion.process import Denoiser


def classifier_free(conditional: Denoiser, unconditional: Denoiser, scale: float) -> Denoiser:
    """Scale 0 ignores the prompt, 1 follows it, and more exaggerates it."""
    if scale in (0, 1):
        return conditional if scale else unconditional

    def guided(z_t: Tensor, log_snr: Tensor) -> Tensor:
        return unconditional(z_t, log_snr).lerp(conditional(z_t, log_snr), scale)

    return guided
