"""How noisy each word is at a given time."""

import torch
from torch import Tensor, nn

from promptdiffusion.diffusion.process import add_noise
from promptdiffusion.diffusion.schedules import square_root
from promptdiffusion.research.baselines.diffusion_lm.variant import Order
from promptdiffusion.research.baselines.vocabulary import UNKNOWN, Vocabulary

BUCKETS = 3


class WordNoise(nn.Module):
    rarity: Tensor
    entropy: Tensor

    def __init__(self, order: Order, vocabulary: Vocabulary) -> None:
        super().__init__()
        self._order, self._first_word = order, vocabulary.first_word
        self.register_buffer("rarity", torch.zeros(vocabulary.size))
        self.register_buffer("entropy", torch.zeros(vocabulary.size))

    def fit(self, words: Tensor) -> None:
        ordered = words.sort(1).values
        is_new = ordered.diff(dim=1, prepend=ordered[:, :1] - 1) > 0
        holders = ordered[is_new].bincount(minlength=len(self.rarity))
        counts = words[self._is_word(words)].bincount(minlength=len(self.rarity))
        self.rarity.copy_((len(words) / (1 + holders)).log().clamp(min=0))
        self.entropy.copy_(torch.special.entr(counts / counts.sum()))

    def log_snr(self, time: Tensor, words: Tensor) -> Tensor:
        """`[B, K]`"""
        return square_root(self.own_times(time, words))

    def own_times(self, time: Tensor, words: Tensor) -> Tensor:
        """`[B, K]`. An important word's clock runs ahead, so it is lost first and written last."""
        time = time[:, None].expand(words.shape)
        if self._order == "together":
            return time
        ranks = self.ranks(words)
        if self._order == "easy-first":
            return time ** (2 ** (1 - 2 * ranks))
        buckets = ((1 - ranks) * BUCKETS).floor().clamp(max=BUCKETS - 1)
        return (time * BUCKETS - buckets).clamp(0, 1)

    def ranks(self, words: Tensor) -> Tensor:
        """From 1 for a text's most important word to 0 for its least, and for markers."""
        is_word = self._is_word(words)
        importance = _shares((words[:, :, None] == words[:, None]).sum(2) * self.rarity[words] * is_word)
        if self._order == "masked":
            importance = importance + _shares(self.entropy[words] * is_word)
        below = ((importance[:, :, None] > importance[:, None]) & is_word[:, None]).sum(2)
        return is_word * below / (is_word.sum(1, keepdim=True) - 1).clamp(min=1)

    def _is_word(self, words: Tensor) -> Tensor:
        return (words >= self._first_word) | (words == UNKNOWN)


def noised(z0: Tensor, eps: Tensor, log_snr: Tensor) -> Tensor:
    """The forward process with a level `[B, K]` for each word."""
    return add_noise(z0.flatten(0, 1), eps.flatten(0, 1), log_snr).view_as(z0)


def _shares(scores: Tensor) -> Tensor:
    return scores / scores.sum(1, keepdim=True).clamp(min=1e-9)
