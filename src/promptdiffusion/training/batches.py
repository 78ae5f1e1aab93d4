"""Batches of like length, found from the step number alone."""

from collections.abc import Sequence

import torch

from promptdiffusion.seeds import seeded_generator


def group_by_length(order: Sequence[int], lengths: Sequence[int], tokens: int) -> list[list[int]]:
    """Split indices into batches of about `tokens` tokens, padding included."""
    batches: list[list[int]] = []
    for index in sorted(order, key=lengths.__getitem__):
        if not batches or (len(batches[-1]) + 1) * lengths[index] > tokens:
            batches.append([])
        batches[-1].append(index)
    return batches


class BatchOrder:
    """Every text once an epoch, reshuffled each epoch. Holding no position makes resuming exact."""

    def __init__(self, lengths: Sequence[int], tokens: int, seed: int) -> None:
        self._lengths, self._tokens, self._seed = lengths, tokens, seed
        self._epoch = 0
        self._batches = self._shuffle()

    def __getitem__(self, step: int) -> list[int]:
        epoch, position = divmod(step, len(self._batches))
        if epoch != self._epoch:
            self._epoch = epoch
            self._batches = self._shuffle()
        return self._batches[position]

    def _shuffle(self) -> list[list[int]]:
        generator = seeded_generator(self._seed, "epoch", self._epoch)
        order = torch.randperm(len(self._lengths), generator=generator).tolist()
        batches = group_by_length(order, self._lengths, self._tokens)
        return [batches[index] for index in torch.randperm(len(batches), generator=generator).tolist()]
