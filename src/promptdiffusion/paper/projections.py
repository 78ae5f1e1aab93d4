"""The parts of the latent that are computed, not learned, and so keep their meaning on text of any kind."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from promptdiffusion.model.layers import Standardise
from promptdiffusion.seeds import seeded_generator

COMMON_SHARE = 5e-4  # a token that makes up this share of the corpus counts half in the gist
EMBEDDING_SHARE = 0.65  # BART's input embeddings say which words a text has, and its states what they mean there


class Projection(nn.Module):
    """The first principal components, mixed by a random rotation so that every output is as large as the next."""

    mean: Tensor
    matrix: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("matrix", torch.eye(inputs, outputs))

    def fit(self, rows: Tensor) -> None:
        size = self.matrix.shape[1]
        variances, axes = torch.linalg.eigh(rows.T.cov().cpu())
        # Half whitened: the main components stand a little further above the noise than the rest.
        scaled = axes.flip(1)[:, :size] * variances.flip(0)[:size].clamp(min=1e-6) ** -0.25
        rotation = torch.linalg.qr(torch.randn(size, size, generator=seeded_generator("rotation"))).Q
        self.mean.copy_(rows.mean(0))
        self.matrix.copy_(scaled @ rotation[: scaled.shape[1]])

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) @ self.matrix


class Gist(nn.Module):
    """What a text is about: a mean over its tokens in which the rare ones count most."""

    token_weights: Tensor

    def __init__(self, embeddings: Tensor, pad_id: int, outputs: int) -> None:
        super().__init__()
        self._embeddings, self._pad_id = embeddings, pad_id
        self.register_buffer("token_weights", torch.ones(len(embeddings)))
        self.standardise = Standardise(embeddings.shape[1])
        self.project = Projection(embeddings.shape[1], outputs)

    def fit(self, texts: Sequence[tuple[Tensor, Tensor]], standardise: nn.Module) -> None:
        """From the states and tokens of each text."""
        every_token = torch.cat([tokens for _, tokens in texts])
        counts = every_token.bincount(minlength=len(self.token_weights))
        self.standardise.fit(self._embeddings[every_token[::10]].float())
        self.token_weights.copy_(COMMON_SHARE / (COMMON_SHARE + counts / counts.sum()))
        self.project.fit(torch.cat([self.pool(standardise(states)[None], tokens[None]) for states, tokens in texts]))

    def pool(self, states: Tensor, tokens: Tensor) -> Tensor:
        weights = self.token_weights[tokens] * (tokens != self._pad_id)
        features = states.lerp(self.standardise(self._embeddings[tokens]), EMBEDDING_SHARE)
        return nn.functional.normalize((features * weights[..., None]).sum(1))

    def forward(self, states: Tensor, tokens: Tensor) -> Tensor:
        return self.project(self.pool(states, tokens))
