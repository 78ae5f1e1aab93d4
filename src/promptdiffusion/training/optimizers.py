"""Muon for the matrices and Adam for the rest."""

from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer

from promptdiffusion.model.runtime import has_fast_bf16


class Float32Muon(torch.optim.Muon):
    """torch's always works in bf16. On a CPU that lacks it, that takes up to half of a small network's step."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            (a, b, c), momentum, rate = group["ns_coefficients"], group["momentum"], group["lr"]
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                mean = self.state[weight].setdefault("momentum_buffer", torch.zeros_like(weight))
                update = weight.grad.lerp(mean.lerp_(weight.grad, 1 - momentum), momentum)
                is_tall = weight.shape[0] > weight.shape[1]
                update = (update.T if is_tall else update) / update.norm().clamp(min=group["eps"])
                for _ in range(group["ns_steps"]):
                    gram = update @ update.T
                    update = torch.addmm(update, torch.addmm(gram, gram, gram, beta=b, alpha=c), update, beta=a)
                weight.mul_(1 - rate * group["weight_decay"])
                weight.sub_(update.T if is_tall else update, alpha=0.2 * rate * max(weight.shape) ** 0.5)


def muon_and_adam(module: nn.Module, learning_rate: float) -> list[Optimizer]:
    tables = {id(child.weight) for child in module.modules() if isinstance(child, nn.Embedding)}
    matrices: list[nn.Parameter] = []
    others: list[nn.Parameter] = []
    for weight in (weight for weight in module.parameters() if weight.requires_grad):
        (matrices if weight.ndim == 2 and id(weight) not in tables else others).append(weight)
    muon = torch.optim.Muon if has_fast_bf16(matrices[0].device) else Float32Muon
    return [
        muon(matrices, lr=learning_rate, weight_decay=0.01, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, lr=learning_rate, betas=(0.9, 0.99), weight_decay=0.0, fused=True),
    ]
