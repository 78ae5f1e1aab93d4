"""The transformer that denoises a latent while attending to the prompt."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from promptdiffusion.diffusion.process import Denoiser, clean_estimate
from promptdiffusion.model.layers import Attention, Standardise, mlp, normalise, waves, zeroed
from promptdiffusion.paper.config import CodecConfig, DenoiserConfig
from promptdiffusion.paper.prompt_encoder import CLAUSE, EXAMPLE, LIKE, PADDING, ROLES, EncodedPrompts


@dataclass(frozen=True)
class Context:
    """What the denoiser makes of a prompt. It is the same at every step."""

    states: Tensor  # [B, P, W]
    mask: Tensor  # [B, P]
    summary: Tensor  # [B, W]
    places: Tensor  # [B, K + words, W]: each latent vector's position, and its word's tag or its like
    latent_mask: Tensor  # [B, K + words]


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.modulation = zeroed(nn.Linear(width, 4 * width))
        self.self_attention = Attention(width)
        self.cross_attention = Attention(width)
        self.feed_forward = mlp(width, 4 * width, width)

    def forward(self, hidden: Tensor, time: Tensor, context: Context) -> Tensor:
        scale, shift, last_scale, last_shift = self.modulation(time)[:, None].chunk(4, -1)
        modulated = torch.addcmul(shift, normalise(hidden), 1 + scale)
        hidden = hidden + self.self_attention(modulated, modulated, context.latent_mask)
        hidden = hidden + self.cross_attention(normalise(hidden), context.states, context.mask)
        return hidden + self.feed_forward(torch.addcmul(last_shift, normalise(hidden), 1 + last_scale))


class TransformerDenoiser(nn.Module):
    def __init__(self, config: DenoiserConfig, codec: CodecConfig, bart_width: int) -> None:
        super().__init__()
        width = config.width
        self.config, self._plan_vectors = config, codec.plan_vectors
        self.standardise = Standardise(bart_width)
        self.read_prompt = mlp(bart_width, 2 * width, width)
        self.read_text = mlp(codec.plan_vectors * codec.latent_width, width, 2 * width)
        self.read_like = nn.Linear(codec.latent_width, width, bias=False)
        self.read_tag = nn.Linear(bart_width, width)
        self.read_word_count = mlp(32, width, width)
        self.read_time = mlp(32, width, width)
        self.read_latent = nn.Linear(codec.latent_width, width)
        self.read_plan = nn.Linear(codec.plan_vectors * codec.latent_width, width)
        self.roles = nn.Embedding(len(ROLES), width)
        self.positions = nn.Embedding(codec.plan_vectors + codec.max_tokens, width)
        self.blocks = nn.ModuleList(Block(width) for _ in range(config.blocks))
        self.write_latent = zeroed(nn.Linear(width, codec.latent_width))

    def read(self, prompts: EncodedPrompts, latent_mask: Tensor) -> Context:
        texts = torch.cat([prompts.like[:, None], prompts.examples], 1).flatten(2)
        as_like, as_example = self.read_text(texts).chunk(2, -1)
        states = torch.cat([self.read_prompt(self.standardise(prompts.states)), as_like[:, :1], as_example[:, 1:]], 1)
        is_text = texts.any(-1)
        roles = torch.cat([prompts.roles, LIKE * is_text[:, :1], EXAMPLE * is_text[:, 1:]], 1)
        summed = torch.cat([prompts.roles == CLAUSE, is_text], 1)[..., None]
        summary = (states * summed).sum(1) / summed.sum(1).clamp(min=1).sqrt()
        summary = summary + self.read_word_count(waves(prompts.word_count)) * (prompts.word_count > 0)[:, None]
        tags = self.read_tag(self.standardise(prompts.tags)) * prompts.tags.any(-1, keepdim=True)
        untagged = latent_mask.shape[1] - self._plan_vectors - tags.shape[1]
        places = nn.functional.pad(torch.cat([self.read_like(prompts.like), tags], 1), (0, 0, 0, untagged))
        places = places + self.positions.weight[: latent_mask.shape[1]]
        return Context(normalise(states + self.roles(roles)), roles != PADDING, summary, places, latent_mask)

    def forward(self, z_t: Tensor, log_snr: Tensor, context: Context) -> Tensor:
        """Noise, clean latent or v, as the config says."""
        whole_plan = self.read_plan(z_t[:, : self._plan_vectors].flatten(1))
        time = silu(self.read_time(waves(log_snr)) + context.summary + whole_plan)
        hidden = self.read_latent(z_t) + context.places
        for block in self.blocks:
            hidden = block(hidden, time, context)
        return self.write_latent(normalise(hidden)).float()

    def bind(self, prompts: EncodedPrompts, latent_mask: Tensor) -> Denoiser:
        context = self.read(prompts, latent_mask)
        return lambda z_t, log_snr: clean_estimate(self.config.prediction, self(z_t, log_snr, context), z_t, log_snr)
