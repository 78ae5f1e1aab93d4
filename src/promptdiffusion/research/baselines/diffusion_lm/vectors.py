"""Words as vectors, and the way back."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from promptdiffusion.research.baselines.texts import TaggedText


class WordVectors(nn.Module):
    @property
    def table(self) -> Tensor:
        """One vector for each word, `[V, D]`."""
        raise NotImplementedError

    def of(self, texts: Sequence[TaggedText], words: Tensor) -> Tensor:
        """The clean vectors of training texts."""
        raise NotImplementedError

    def logits(self, vectors: Tensor) -> Tensor:
        """`[B, K, V]`"""
        raise NotImplementedError

    def nearness(self, vectors: Tensor) -> Tensor:
        """`[B, K, V]`, highest for the word that is nearest by L2 distance."""
        return vectors @ self.table.T - self.table.square().sum(1) / 2


class LearnedVectors(WordVectors):
    def __init__(self, words: int, width: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, width)
        self.bias = nn.Parameter(torch.zeros(words))

    @property
    def table(self) -> Tensor:
        return self.embedding.weight

    def of(self, texts: Sequence[TaggedText], words: Tensor) -> Tensor:
        return self.embedding(words)

    def logits(self, vectors: Tensor) -> Tensor:
        return nn.functional.linear(vectors, self.table, self.bias)
