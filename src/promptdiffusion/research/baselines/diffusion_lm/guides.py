"""How a classifier's gradient moves the noisy vectors."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from promptdiffusion.research.baselines.config import Kind
from promptdiffusion.research.baselines.diffusion_lm.variant import Variant

UPDATES = 3  # at each step
ANCHORING = {"attribute": 0.01, "pos": 0.0005}  # Li et al.'s lambda: the weight on staying near the step's mean
GAIN = {"attribute": 40, "pos": 800}  # so that one range of rates serves both kinds of update
LONGEST_MOVE = 0.3  # of a word's vector in one update, as a root mean square

Network = Callable[[Tensor, Tensor], Tensor]  # of noisy vectors and the time
Guide = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]  # of those two, and the step's mean and deviation


def guide_for(variant: Variant, kind: Kind, loss: Network, rate: float) -> Guide:
    if variant.order == "masked":
        return partial(_by_gradient, loss, rate * GAIN[kind])
    return partial(_by_sign, loss, rate, ANCHORING[kind])


def _by_sign(
    loss: Network, rate: float, anchoring: float, z: Tensor, time: Tensor, mean: Tensor, deviation: Tensor
) -> Tensor:
    """What the published code's freshly started Adagrad comes to."""

    def anchored(z: Tensor) -> Tensor:
        return loss(z, time).sum() + anchoring * ((z - mean).square() / deviation.clamp(min=1e-3)).sum()

    for _ in range(UPDATES):
        z = z - rate * _gradient(anchored, z).sign()
    return z


def _by_gradient(loss: Network, rate: float, z: Tensor, time: Tensor, *_: Tensor) -> Tensor:
    """The masked sampler draws its vectors anew at each step, so small moves never add up.

    A sign large enough to change the one word that matters would spoil all the others.
    """
    for _update in range(UPDATES):
        move = rate * _gradient(lambda z: loss(z, time).sum(), z)
        z = z - move / (move.square().mean(-1, keepdim=True).sqrt() / LONGEST_MOVE).clamp(min=1)
    return z


@torch.enable_grad()
def _gradient(loss: Callable[[Tensor], Tensor], z: Tensor) -> Tensor:
    z = z.detach().requires_grad_()
    return torch.autograd.grad(loss(z), z)[0]
