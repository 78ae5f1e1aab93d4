"""Noise schedules: from time in (0, 1], where 0 is data, to log SNR."""

import math
from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor

Schedule = Callable[[Tensor], Tensor]
ScheduleName = Literal["cosine", "linear"]
DDPM_STEPS = 1000
SQUARE_ROOT_STEPS = 2000
LOG_SNR_LIMIT = 9.0
COSINE_SHIFT = -1.0


def cosine(time: Tensor) -> Tensor:
    """The cosine schedule with finite ends, shifted towards noise, where a text's content is decided."""
    first, last = math.atan(math.exp(-LOG_SNR_LIMIT / 2)), math.atan(math.exp(LOG_SNR_LIMIT / 2))
    return -2 * torch.log(torch.tan(first + time * (last - first))) + COSINE_SHIFT


def linear(time: Tensor) -> Tensor:
    """DDPM's 1,000 steps, with beta from 0.0001 to 0.02. Time `k / 1000` is step `k`."""
    alpha_bar = torch.cumprod(1 - torch.linspace(1e-4, 0.02, DDPM_STEPS, dtype=torch.float64), 0)
    step = (time * DDPM_STEPS - 1e-3).ceil().long().clamp(1, DDPM_STEPS)
    return torch.logit(alpha_bar).to(time)[step - 1]


def square_root(time: Tensor) -> Tensor:
    """Diffusion-LM's, which only the rivals use. Time 0 counts as the first of its 2,000 steps."""
    kept = (1 - (time.clamp(min=1 / SQUARE_ROOT_STEPS) + 1e-4).sqrt()) / (1 - math.sqrt(1e-4))
    return torch.logit(kept.clamp(min=1e-5))


SCHEDULES: dict[ScheduleName, Schedule] = {"cosine": cosine, "linear": linear}


def noise_levels(schedule: Schedule, steps: int) -> Tensor:
    """The log SNR at `steps` evenly spaced times, noisiest first."""
    return schedule(torch.arange(steps, 0, -1, dtype=torch.float64) / steps)
