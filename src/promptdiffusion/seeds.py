"""Every random draw follows from a seed and a position, so any part of a run can be repeated alone."""

import hashlib
import secrets

import torch


def derive_seed(*parts: int | str) -> int:
    """A seed that shares nothing with its neighbours. 48 bits survive any JSON reader."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=6).digest())


def seeded_generator(*parts: int | str) -> torch.Generator:
    return torch.Generator().manual_seed(derive_seed(*parts))


def new_seed() -> int:
    return secrets.randbelow(2**32)
