"""Scoring a sample of the vocabulary in training, since all of it would cost nearly as much as the decoder."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

UNSEEN_COUNT = 0.3  # every token can be drawn, so none is left unchecked and none is ruled out
SPARE_CANDIDATES = 500


@dataclass(frozen=True)
class Candidates:
    ids: Tensor  # commonest first
    log_weights: Tensor  # added to the logits: a token drawn by chance also stands for those that were not
    targets: Tensor  # each target's place among `ids`
    common: int  # the first so many are always drawn

    def losses(self, logits: Tensor) -> Tensor:
        """`[B, T]`, from weighted logits `[B, T, candidates]`."""
        return cross_entropy(logits.flatten(0, 1), self.targets.flatten(), reduction="none").view_as(self.targets)


class CandidateDraws:
    """Importance sampling by a token's frequency, which leaves the softmax's denominator right on average."""

    def __init__(self, texts: Iterable[Sequence[int]], vocabulary_size: int, most: int) -> None:
        seen = Counter(token for ids in texts for token in ids)
        counts = torch.tensor([seen[token] for token in range(vocabulary_size)])
        size = min(most, int(counts.count_nonzero()) + SPARE_CANDIDATES, vocabulary_size)
        self.log_shares = ((counts + UNSEEN_COUNT) / counts.sum()).log()
        counts, self._order = (counts + UNSEEN_COUNT).sort(descending=True, stable=True)
        self._chances = counts / counts.sum()
        for _ in range(50):
            self._chances = (self._chances * size / self._chances.sum()).clamp(max=1)

    def draw(self, targets: Tensor, generator: torch.Generator, *, everything: bool = False) -> Candidates:
        is_certain = torch.isin(self._order, targets.cpu()) | everything
        chances = self._chances.masked_fill(is_certain, 1.0)
        drawn = torch.rand(len(chances), generator=generator) < chances
        ids = self._order[drawn]
        places = torch.zeros_like(self._order).scatter(0, ids, torch.arange(len(ids))).to(targets.device)
        common = max(int((self._chances == 1).sum()), 1)
        return Candidates(ids.to(targets.device), -chances[drawn].log().to(targets.device), places[targets], common)
