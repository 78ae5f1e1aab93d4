"""The small transformer inside every rival that is trained from scratch."""

import torch
from torch import Tensor, nn

from promptdiffusion.model.layers import attend, mlp, zeroed
from promptdiffusion.paper.config import HEAD_WIDTH

Cache = list[Tensor]  # each layer's keys and values side by side, `[B, S, 2H]`


class Transformer(nn.Module):
    def __init__(self, width: int, layers: int, *, causal: bool) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(_Block(width, causal) for _ in range(layers))
        self.norm = nn.LayerNorm(width)

    def forward(self, states: Tensor, cache: Cache | None = None) -> tuple[Tensor, Cache]:
        """With a cache, `states` holds one new position."""
        first = cache[0].shape[1] if cache else 0
        places = torch.arange(first, first + states.shape[1], device=states.device)
        angles = places[:, None, None] * torch.logspace(0, -2.5, HEAD_WIDTH // 2).to(states.device)  # MPS has none
        turns, kept = torch.polar(torch.ones_like(angles), angles), []
        for layer, block in enumerate(self.blocks):
            states, keys_values = block(states, turns, cache[layer] if cache else None)
            kept.append(keys_values)
        return self.norm(states), kept


class _Block(nn.Module):
    def __init__(self, width: int, causal: bool) -> None:
        super().__init__()
        self._causal = causal
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query_key_value = nn.Linear(width, 3 * width, bias=False)
        self.out = zeroed(nn.Linear(width, width, bias=False))
        self.mlp = mlp(width, 4 * width, width)

    def forward(self, states: Tensor, turns: Tensor, past: Tensor | None) -> tuple[Tensor, Tensor]:
        queries, keys, values = self.query_key_value(self.attention_norm(states)).chunk(3, -1)
        keys_values = torch.cat([_turned(keys, turns), values], -1)
        if past is not None:
            keys_values = torch.cat([past, keys_values], 1)
        heads, causal = states.shape[-1] // HEAD_WIDTH, self._causal and past is None
        states = states + self.out(attend(_turned(queries, turns), keys_values, heads, causal=causal))
        return states + self.mlp(self.mlp_norm(states)), keys_values


def _turned(vectors: Tensor, turns: Tensor) -> Tensor:
    """Rotary positions: a short run is too short to learn what a neighbour is from position vectors alone."""
    pairs = torch.view_as_complex(vectors.float().unflatten(-1, (-1, HEAD_WIDTH // 2, 2)))
    return torch.view_as_real(pairs * turns).flatten(2).to(vectors.dtype)
