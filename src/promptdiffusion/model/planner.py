"""A text's plan: its sentence embedding, centred, turned to its principal components and half whitened."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize
from transformers import AutoModel

from promptdiffusion.model.backbone import PADDING, padded
from promptdiffusion.model.batching import group_by_length
from promptdiffusion.model.pretrained import load_pretrained
from promptdiffusion.model.runtime import Runtime

MAX_TOKENS = 128
BATCH_TOKENS = 8192


class Planner(nn.Module):
    """Nothing here is learned, so the plan of any user's text is meaningful at once."""

    mean: Tensor
    axes: Tensor

    def __init__(self, name_or_folder: str, runtime: Runtime) -> None:
        super().__init__()
        embedder, self._tokenizer = load_pretrained(name_or_folder, AutoModel, runtime.dtype)
        self._embedder = embedder.to(runtime.device).forward  # not the module: its weights are not ours to save
        self.width: int = embedder.config.hidden_size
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
        return self._tokenizer(list(texts), truncation=True, max_length=MAX_TOKENS).input_ids

    def forward(self, ids: Sequence[Sequence[int]]) -> Tensor:
        """Plans `[B, 1, D]`, whose numbers have a mean square of about 1."""
        with torch.autocast(self.mean.device.type, enabled=False):
            return ((self._embed(ids) - self.mean) @ self.axes)[:, None]

    def plans(self, texts: Sequence[str]) -> Tensor:
        return self(self.tokenize(texts))

    @torch.no_grad()
    def _embed(self, ids: Sequence[Sequence[int]]) -> Tensor:
        sums = self.mean.new_zeros(len(ids), self.width)
        for rows in group_by_length(range(len(ids)), [len(row) for row in ids], BATCH_TOKENS):
            tokens = padded([ids[row] for row in rows]).to(sums.device)
            states = self._embedder(tokens.clamp(min=0), attention_mask=tokens != PADDING).last_hidden_state
            sums[rows] = (states.float() * (tokens != PADDING)[..., None]).sum(1)
        return normalize(sums)
