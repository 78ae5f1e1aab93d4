"""Guidance takes denoisers and returns one, so no sampler needs to know of it."""

from torch import Tensor

from promptdiffusion.diffusion.process import Denoiser, scales


def classifier_free(conditional: Denoiser, unconditional: Denoiser, scale: float) -> Denoiser:
    """Scale 0 ignores the prompt, 1 follows it, and more exaggerates it."""
    if scale in (0, 1):
        return conditional if scale else unconditional

    def guided(z_t: Tensor, log_snr: Tensor) -> Tensor:
        return unconditional(z_t, log_snr).lerp(conditional(z_t, log_snr), scale)

    return guided


def shifted(denoiser: Denoiser, towards: Denoiser, away: Denoiser, amounts: Tensor) -> Denoiser:
    """Add the difference between two prompts' estimates, `amounts[b]` times over for row b."""

    def moved(z_t: Tensor, log_snr: Tensor) -> Tensor:
        return denoiser(z_t, log_snr) + amounts[:, None, None] * (towards(z_t, log_snr) - away(z_t, log_snr))

    return moved


def by_classifier(
    denoiser: Denoiser, matrix: Tensor, bias: Tensor, label: int, scale: float, draws: Tensor
) -> Denoiser:
    """Follow the gradient of a linear classifier's log p(label | clean latent), as DGLM does (Lovelace et al. 2024).

    The clean latent is not yet known, so the gradient is a mean over the estimate under each of `draws` `[N, D]`.
    """

    def guided(z_t: Tensor, log_snr: Tensor) -> Tensor:
        z0_hat, sigma = denoiser(z_t, log_snr), scales(log_snr, z_t)[1]
        shares = ((z0_hat[..., None, :] + sigma[..., None] * draws) @ matrix.T + bias).softmax(-1).mean(-2)
        return z0_hat + scale * sigma**2 * (matrix[label] - shares @ matrix)

    return guided


def anchored(denoiser: Denoiser, z0: Tensor, until: float) -> Denoiser:
    """Answer `z0` up to a log SNR. Any sampler then arrives at its next level with `z0` under that level's noise."""

    def held(z_t: Tensor, log_snr: Tensor) -> Tensor:
        return z0 if (log_snr <= until).all() else denoiser(z_t, log_snr)

    return held


def watched(denoiser: Denoiser, seen: list[tuple[Tensor, Tensor]]) -> Denoiser:
    """Keep each step's noisy latent and log SNR in `seen`."""

    def recorded(z_t: Tensor, log_snr: Tensor) -> Tensor:
        seen.append((z_t, log_snr))
        return denoiser(z_t, log_snr)

    return recorded
