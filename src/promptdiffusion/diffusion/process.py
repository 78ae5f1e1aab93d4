"""The forward process, its posterior, and the three things a network may predict."""

from typing import Literal, Protocol

import torch
from torch import Tensor

Prediction = Literal["noise", "clean", "v"]


class Denoiser(Protocol):
    """A clean estimate `[B, K, D]` from a noisy latent and its log SNR `[B]`. The prompt is already bound."""

    def __call__(self, z_t: Tensor, log_snr: Tensor, /) -> Tensor: ...


def scales(log_snr: Tensor, like: Tensor) -> tuple[Tensor, Tensor]:
    """`alpha` and `sigma`, shaped to multiply the latent `like`."""
    log_snr = log_snr.reshape(-1, *[1] * (like.ndim - 1))
    return log_snr.sigmoid().sqrt().to(like), (-log_snr).sigmoid().sqrt().to(like)


def add_noise(z0: Tensor, eps: Tensor, log_snr: Tensor) -> Tensor:
    alpha, sigma = scales(log_snr, z0)
    return alpha * z0 + sigma * eps


def training_target(prediction: Prediction, z0: Tensor, eps: Tensor, log_snr: Tensor) -> Tensor:
    alpha, sigma = scales(log_snr, z0)
    return {"noise": eps, "clean": z0, "v": alpha * eps - sigma * z0}[prediction]


def clean_estimate(prediction: Prediction, output: Tensor, z_t: Tensor, log_snr: Tensor) -> Tensor:
    alpha, sigma = scales(log_snr, z_t)
    if prediction == "noise":
        return (z_t - sigma * output) / alpha
    return alpha * z_t - sigma * output if prediction == "v" else output


def posterior(z0: Tensor, z_t: Tensor, log_snr_t: Tensor, log_snr_s: Tensor) -> tuple[Tensor, Tensor]:
    """Mean and standard deviation of q(z_s | z_t, z0) for a less noisy level s (DDPM, equation 7)."""
    alpha_t, _ = scales(log_snr_t, z_t)
    alpha_s, sigma_s = scales(log_snr_s, z_t)
    gained = -torch.expm1(log_snr_t - log_snr_s).reshape(alpha_t.shape).to(z_t)
    return alpha_s * ((1 - gained) * z_t / alpha_t + gained * z0), sigma_s * gained.sqrt()
