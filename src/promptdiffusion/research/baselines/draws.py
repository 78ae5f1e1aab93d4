"""Random draws for a batch in which each text has its own seed."""

from collections.abc import Sequence

import torch
from torch import Tensor

from promptdiffusion.seeds import seeded_generator


class Draws:
    def __init__(self, seeds: Sequence[int]) -> None:
        self._generators = [seeded_generator(seed, "rival") for seed in seeds]

    def normal(self, like: Tensor) -> Tensor:
        return torch.stack([torch.randn(like.shape[1:], generator=own) for own in self._generators]).to(like)

    def uniform(self, like: Tensor) -> Tensor:
        return torch.stack([torch.rand(like.shape[1:], generator=own) for own in self._generators]).to(like.device)

    def choose(self, logits: Tensor) -> Tensor:
        """One index from the softmax of the last dimension."""
        totals = logits.float().softmax(-1).cumsum(-1)
        return (totals <= self.uniform(totals[..., -1:]) * totals[..., -1:]).sum(-1)

    def choose_among_best(self, logits: Tensor, count: int) -> Tensor:
        best = logits.topk(min(count, logits.shape[-1]))
        return best.indices.gather(-1, self.choose(best.values)[..., None])[..., 0]
