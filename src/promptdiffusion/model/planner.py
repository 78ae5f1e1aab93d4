"""A text's plan: its sentence embedding, centred, turned to its principal components and half whitened."""

from collections.abc import Sequence
from typing import Protocol

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn.functional import normalize

MAX_TOKENS = 128


class Embedder(Protocol):
    """It is no module, as its weights are not ours to save."""

    tokenizer: Tokenizer
    width: int

    def summed_states(self, ids: Sequence[Sequence[int]]) -> Tensor: ...


class Planner(nn.Module):
    """Nothing here is learned, so the plan of any user's text is meaningful at once."""

    mean: Tensor
    axes: Tensor

    def __init__(self, embedder: Embedder) -> None:
        super().__init__()
        self.embedder, self.width = embedder, embedder.width
        embedder.tokenizer.no_padding()
        embedder.tokenizer.enable_truncation(MAX_TOKENS)
        self.register_buffer("mean", torch.zeros(self.width))
        self.register_buffer("axes", torch.eye(self.width))

    def fit(self, texts: Sequence[str]) -> None:
        embeddings = self._embed(self.tokenize(texts)).cpu()
        variances, axes = torch.linalg.eigh(embeddings.T.cov())
        deviations = variances.clamp(min=variances.max() * 1e-4).sqrt()
        # Rounded as a saved model has them, so that training sees the plans that users will get.
        self.mean.copy_(embeddings.mean(0).half())
        self.axes.copy_((axes * (deviations * deviations.mean()).rsqrt()).flip(1).half())

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        return [own.ids for own in self.embedder.tokenizer.encode_batch(list(texts))]

    def forward(self, ids: Sequence[Sequence[int]]) -> Tensor:
        """Plans `[B, 1, D]`, whose numbers have a mean square of about 1."""
        with torch.autocast(self.mean.device.type, enabled=False):
            return ((self._embed(ids) - self.mean) @ self.axes)[:, None]

    def plans(self, texts: Sequence[str]) -> Tensor:
        return self(self.tokenize(texts))

    @torch.no_grad()
    def _embed(self, ids: Sequence[Sequence[int]]) -> Tensor:
        return normalize(self.embedder.summed_states(ids))
