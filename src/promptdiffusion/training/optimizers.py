"""Muon for the matrices and Adam for the rest."""

import torch
from torch import nn
from torch.optim import Optimizer


def muon_and_adam(module: nn.Module, learning_rate: float) -> list[Optimizer]:
    tables = {id(child.weight) for child in module.modules() if isinstance(child, nn.Embedding)}
    matrices: list[nn.Parameter] = []
    others: list[nn.Parameter] = []
    for weight in module.parameters():
        (matrices if weight.ndim == 2 and id(weight) not in tables else others).append(weight)
    return [
        torch.optim.Muon(matrices, lr=learning_rate, weight_decay=0.01, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, lr=learning_rate, betas=(0.9, 0.99), weight_decay=0.0, fused=True),
    ]
