"""A linear layer whose weight will not change again."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import linear

TYPICAL_ROWS = 32


def packed_linear(weight: Tensor, bias: Tensor | None = None) -> Callable[[Tensor], Tensor]:
    """For generation only: the result may have no gradient.

    On a CPU, `linear` lays the weight out afresh at every call, which for a batch of single tokens costs nearly as
    much as the product. These operators, the ones `torch.compile` emits, do it once.
    """
    if not _can_pack(weight):
        return lambda inputs: linear(inputs.to(weight.dtype), weight, bias)
    dtype, packed = weight.dtype, torch.ops.mkldnn._reorder_linear_weight(weight, TYPICAL_ROWS)
    return lambda inputs: torch.ops.mkldnn._linear_pointwise(inputs.to(dtype), packed, bias, "none", [], "")


def _can_pack(weight: Tensor) -> bool:
    is_x86 = weight.device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    if not (is_x86 and torch.backends.mkldnn.is_available()):
        return False
    return weight.dtype == torch.float32 or (weight.dtype == torch.bfloat16 and torch.cpu._is_avx512_bf16_supported())
