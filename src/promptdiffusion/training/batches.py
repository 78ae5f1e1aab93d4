"""Batches of like length, found from the step number alone."""

from collections.abc import Sequence
from typing import Generic, TypeVar

import torch

from promptdiffusion.model.batching import group_by_length
from promptdiffusion.seeds import derive_seed, seeded_generator

T = TypeVar("T")

TURNS = 100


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


class MixedOrder(Generic[T]):
    """Batches from several groups in turn, each group with its share of the steps. A batch is of one group."""

    def __init__(self, groups: Sequence[tuple[Sequence[T], Sequence[int], float]], tokens: int, seed: int) -> None:
        """A group is its items, their lengths and its share."""
        self._items = [items for items, _, _ in groups]
        self._orders = [BatchOrder(group[1], tokens, derive_seed(seed, index)) for index, group in enumerate(groups)]
        self._turns: list[int] = []
        for _ in range(TURNS):
            self._turns.append(min(range(len(groups)), key=lambda g: (self._turns.count(g) + 0.5) / groups[g][2]))

    def __getitem__(self, step: int) -> tuple[int, list[T]]:
        """The group's number and the batch."""
        rounds, turn = divmod(step, TURNS)
        group = self._turns[turn]
        earlier = rounds * self._turns.count(group) + self._turns[:turn].count(group)
        return group, [self._items[group][index] for index in self._orders[group][earlier]]
