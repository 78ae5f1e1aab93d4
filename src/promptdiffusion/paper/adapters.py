"""`peft`'s LoRA on BART's decoder, with its weights in the layout of format 2's folders and checkpoints."""

from typing import Any

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from torch import Tensor, nn
from torch.nn.utils.parametrize import register_parametrization


class _Share(nn.Module):
    def __init__(self, index: int, count: int) -> None:
        super().__init__()
        self._index, self._count = index, count

    def forward(self, rows: Tensor) -> Tensor:
        return rows.chunk(self._count)[self._index]


def add_adapters(decoder: nn.Module, rank: int) -> None:
    """On every linear layer. They have no weights until `adapter_weights` makes them."""
    linear = [name for name, module in decoder.named_modules() if isinstance(module, nn.Linear)]
    inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=rank, target_modules=linear), decoder, low_cpu_mem_usage=True)


def adapter_weights(*layers: Any) -> nn.ParameterDict:
    """Layers that read one input share `down`, and each has its rows of `up`, which Muon updates as one matrix."""
    rank, (outputs, inputs), device = layers[0].r["default"], layers[0].weight.shape, layers[0].weight.device
    down = nn.Parameter((torch.randn(rank, inputs) / inputs**0.5).to(device))
    up = nn.Parameter(torch.zeros(len(layers) * outputs, rank, device=device))
    for index, layer in enumerate(layers):
        layer.lora_A.default.weight, layer.lora_B.default.weight = down, up
        layer.cast_input_dtype_enabled = False  # autocast would only cast it back
        if len(layers) > 1:
            register_parametrization(layer.lora_B.default, "weight", _Share(index, len(layers)), unsafe=True)
    return nn.ParameterDict({"down": down, "up": up})


@torch.no_grad()
def merge_adapters(decoder: nn.Module) -> None:
    """Make ready for generation. The adapters no longer train afterwards."""
    for layer in decoder.modules():
        if isinstance(layer, LoraLayer) and not layer.merged:
            # `peft` merges in place, and other decoders may share the frozen weight.
            layer.base_layer.weight = nn.Parameter(layer.weight.clone(), requires_grad=False)
            layer.merge()
