"""A frozen linear layer with a trainable low-rank correction."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from promptdiffusion.paper.packed import packed_linear


class AdaptedLinear(nn.Module):
    """Several frozen layers that read one input are fused, and share their adapter."""

    def __init__(self, rank: int, *frozen: nn.Linear) -> None:
        super().__init__()
        # Plain tensors, not parameters: they are BART's, and are not saved with ours.
        self._weight = torch.cat([layer.weight for layer in frozen]) if frozen[1:] else frozen[0].weight.data
        self._bias = torch.cat([layer.bias for layer in frozen])
        self._merged: Callable[[Tensor], Tensor] | None = None
        outputs, inputs = self._weight.shape
        self.down = nn.Parameter(torch.randn(rank, inputs) / inputs**0.5)
        self.up = nn.Parameter(torch.zeros(outputs, rank))

    def forward(self, inputs: Tensor) -> Tensor:
        if self._merged is not None:
            return self._merged(inputs)
        rows = inputs.flatten(0, -2).to(self._weight.dtype)
        outputs = nn.functional.linear(rows, self._weight, self._bias)
        outputs.addmm_(rows @ self.down.to(rows).T, self.up.to(rows).T)
        return outputs.unflatten(0, inputs.shape[:-1])

    @torch.no_grad()
    def merge(self, *, int8: bool = False) -> None:
        """Fold the adapter into the weight for generation. It no longer trains afterwards."""
        if self._merged is None:
            weight = torch.addmm(self._weight.float(), self.up, self.down).to(self._weight.dtype)
            self._merged = packed_linear(weight, self._bias, int8=int8)
            del self._weight
