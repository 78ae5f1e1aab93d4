"""Batches of texts of like length."""

from collections.abc import Sequence


def group_by_length(order: Sequence[int], lengths: Sequence[int], tokens: int) -> list[list[int]]:
    """Split indices into batches of about `tokens` tokens, padding included."""
    batches: list[list[int]] = []
    for index in sorted(order, key=lengths.__getitem__):
        if not batches or (len(batches[-1]) + 1) * lengths[index] > tokens:
            batches.append([])
        batches[-1].append(index)
    return batches
