"""A linear layer whose weight will not change again."""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import linear

TYPICAL_ROWS = 32
INPUT_LEVELS = 63  # each side of zero. With all 8 bits, a CPU without VNNI overflows its 16-bit sums.

Linear = Callable[[Tensor], Tensor]


def packed_linear(weight: Tensor, bias: Tensor | None = None, *, int8: bool = False) -> Linear:
    """For generation only: the result may have no gradient.

    On a CPU, `linear` lays the weight out afresh at every call, which for a batch of single tokens costs nearly as
    much as the product. These operators, the ones `torch.compile` emits, do it once.
    """
    if not _can_pack(weight):
        return lambda inputs: linear(inputs.to(weight.dtype), weight, bias)
    if int8 and "fbgemm" in torch.backends.quantized.supported_engines:
        return _int8_linear(weight.float(), torch.zeros(()) if bias is None else bias.float(), weight.dtype)
    dtype, packed = weight.dtype, torch.ops.mkldnn._reorder_linear_weight(weight, TYPICAL_ROWS)
    return lambda inputs: torch.ops.mkldnn._linear_pointwise(inputs.to(dtype), packed, bias, "none", [], "")


def _int8_linear(weight: Tensor, bias: Tensor, dtype: torch.dtype) -> Linear:
    """Each row of the inputs has its own scale, so a text does not depend on the others in its batch."""
    scales = weight.abs().amax(1).clamp(min=1e-9).double() / 127
    with warnings.catch_warnings(action="ignore"):  # deprecated, but its successors are slower without VNNI
        rounded = torch.quantize_per_channel(weight, scales, torch.zeros(len(weight), dtype=torch.long), 0, torch.qint8)
    packed = torch.ops.quantized.linear_prepack(rounded, None)
    # `_op` skips a search of the arguments, which takes as long as a small product.
    product = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32.default._op

    def apply(inputs: Tensor) -> Tensor:
        peaks = inputs.abs().amax(-1, keepdim=True).float().clamp_(min=1e-9)
        return torch.addcmul(bias, product(inputs / peaks, 1 / INPUT_LEVELS, INPUT_LEVELS + 1, packed), peaks).to(dtype)

    return apply


def _can_pack(weight: Tensor) -> bool:
    is_x86 = weight.device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    if not (is_x86 and torch.backends.mkldnn.is_available()):
        return False
    return weight.dtype == torch.float32 or (weight.dtype == torch.bfloat16 and torch.cpu._is_avx512_bf16_supported())
