"""The transformer that turns noise into a plan while attending to the prompt."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, silu

from promptdiffusion.diffusion.process import Denoiser, scales
from promptdiffusion.model.backbone import EncodedPrompts
from promptdiffusion.model.config import Shape
from promptdiffusion.model.layers import HEAD_WIDTH, attend, mlp, normalise, waves, zeroed


@dataclass(frozen=True)
class Context:
    """What the denoiser makes of a prompt. It is the same at every step."""

    keys_values: Tensor  # [B, P + 1, 2W]
    mask: Tensor  # [B, P + 1]
    summary: Tensor  # [B, 1, W]
    mean: Tensor  # [B, 1, D]; these two are a Gaussian guess at the plan
    variance: Tensor


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.out = nn.Linear(width, width, bias=False), nn.Linear(width, width, bias=False)
        self.gain = zeroed(nn.Linear(width, width))
        self.feed_forward = mlp(width, 2 * width, width)

    def forward(self, hidden: Tensor, time: Tensor, context: Context) -> Tensor:
        queries, heads = self.query(normalise(hidden)), hidden.shape[-1] // HEAD_WIDTH
        hidden = hidden + self.out(attend(queries, context.keys_values, heads, context.mask))
        return hidden + self.feed_forward(normalise(hidden) * (1 + self.gain(time)))


class PlanDenoiser(nn.Module):
    """It corrects the exact denoiser of a Gaussian that is centred near the prompt's own plan.

    On a subject that it never saw, it then starts in the right region and is not pulled towards its training texts.
    """

    def __init__(self, shape: Shape, state_width: int, plan_width: int) -> None:
        super().__init__()
        width = shape.denoiser_width
        self.read_state = nn.Linear(state_width, width)
        self.key_value = nn.Linear(width, 2 * width, bias=False)
        self.read_anchor = nn.Linear(plan_width, width)
        self.summarise = mlp(width, width, width)
        self.to_gaussian = zeroed(nn.Linear(width, 3 * plan_width))
        self.read_time = mlp(32, width, width)
        self.read_latent = nn.Linear(plan_width, width)
        self.blocks = nn.ModuleList(Block(width) for _ in range(shape.denoiser_blocks))
        self.write_latent = zeroed(nn.Linear(width, plan_width))

    def read(self, prompts: EncodedPrompts) -> Context:
        is_real = prompts.roles != 0
        states, anchor = self.read_state(normalise(prompts.states)), self.read_anchor(prompts.anchor)
        pooled = (states * is_real[..., None]).sum(1, keepdim=True) / is_real.sum(1).clamp(min=1)[:, None, None]
        summary = normalise(self.summarise(normalise(pooled + anchor)))
        offset, share, log_variance = (0.25 * self.to_gaussian(summary).float()).chunk(3, -1)
        keys_values = self.key_value(normalise(torch.cat([anchor, states], 1)))
        mean = offset + (0.7 + share) * prompts.anchor
        return Context(keys_values, pad(is_real, (1, 0), value=True), summary, mean, log_variance.clamp(-5, 3).exp())

    def forward(self, z_t: Tensor, log_snr: Tensor, context: Context) -> Tensor:
        """Clean estimates `[B, N, D]` of N separate noisy plans for each prompt, at levels `[B, N]`."""
        guess, spread = gaussian_posterior(z_t, log_snr, context)
        time = silu(self.read_time(waves(log_snr)) + context.summary)
        hidden = self.read_latent(guess) + time
        for block in self.blocks:
            hidden = block(hidden, time, context)
        return guess + spread * 0.5 * self.write_latent(normalise(hidden)).float()

    def bind(self, prompts: EncodedPrompts, latent_mask: Tensor | None = None) -> Denoiser:
        context = self.read(prompts)
        return lambda z_t, log_snr: self(z_t, log_snr[:, None], context)


def gaussian_posterior(z_t: Tensor, log_snr: Tensor, context: Context) -> tuple[Tensor, Tensor]:
    """The mean and deviation of the clean plan, if plans were drawn from the context's Gaussian."""
    alpha, sigma = (scale.view(*log_snr.shape, 1) for scale in scales(log_snr, z_t))
    share = context.variance / (alpha**2 * context.variance + sigma**2)
    return context.mean + alpha * share * (z_t - alpha * context.mean), sigma * share.sqrt()
