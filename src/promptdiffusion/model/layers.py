"""Small parts that the codec and the denoiser share."""

import torch
from torch import Tensor, nn
from torch.nn.functional import rms_norm, scaled_dot_product_attention

HEAD_WIDTH = 32


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, outputs))


def zeroed(layer: nn.Linear) -> nn.Linear:
    for weight in layer.parameters():
        nn.init.zeros_(weight)
    return layer


def normalise(vectors: Tensor) -> Tensor:
    """Scale each vector to unit mean square, the scale of the noise."""
    return rms_norm(vectors.float(), vectors.shape[-1:], eps=1e-6)


def waves(values: Tensor, count: int = 16) -> Tensor:
    """Smooth features `[..., 2 * count]` of a number whose range is some tens."""
    angles = values[..., None].float() * torch.logspace(-1.5, 0.3, count).to(values.device)  # MPS has no logspace
    return torch.cat([angles.sin(), angles.cos()], -1)


def attend(
    queries: Tensor, keys_values: Tensor, heads: int, mask: Tensor | None = None, *, causal: bool = False
) -> Tensor:
    """Queries `[B, T, H]` over keys and values side by side `[B, S, 2H]`, with a mask `[B, S]`."""
    asked, keys, values = (
        part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in (queries, *keys_values.chunk(2, -1))
    )
    mask = None if mask is None else mask[:, None, None]
    if queries.device.type == "cpu" and (queries.requires_grad or queries.dtype != torch.float32):
        # For texts this short, a CPU's fused kernel is several times slower in bf16 and in the backward pass.
        scores = asked @ keys.mT * asked.shape[-1] ** -0.5
        if causal:
            mask = torch.ones(scores.shape[-2:], dtype=torch.bool).tril()
        mixed = (scores if mask is None else scores.masked_fill(~mask, -torch.inf)).softmax(-1) @ values
    else:
        mixed = scaled_dot_product_attention(asked, keys, values, mask, is_causal=causal)
    return mixed.transpose(1, 2).flatten(2)


class Standardise(nn.Module):
    """An encoder's states share a large offset and a few huge dimensions; this takes both out."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("deviation", torch.ones(width))

    def fit(self, states: Tensor) -> None:
        self.mean.copy_(states.mean(0))
        self.deviation.copy_(states.std(0).clamp(min=1e-3))

    def forward(self, states: Tensor) -> Tensor:
        return (states - self.mean) / self.deviation


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = width // HEAD_WIDTH
        self.query = nn.Linear(width, width, bias=False)
        self.key_value = nn.Linear(width, 2 * width, bias=False)
        self.out = nn.Linear(width, width, bias=False)

    def forward(self, queries: Tensor, context: Tensor, mask: Tensor) -> Tensor:
        return self.out(attend(self.query(queries), self.key_value(context), self.heads, mask))
