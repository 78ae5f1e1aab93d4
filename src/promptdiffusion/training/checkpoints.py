"""A stage's weights, optimizer state and step, in one safetensors file."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn
from torch.optim import Optimizer

from promptdiffusion.errors import PromptDiffusionError, first_line
from promptdiffusion.files import atomic_path


def save_checkpoint(path: Path, step: int, seconds: float, module: nn.Module, optimizers: Sequence[Optimizer]) -> None:
    tensors = {"step": torch.tensor(step), "seconds": torch.tensor(seconds)}
    tensors |= {f"weights/{name}": weight.data for name, weight in _trainable(module).items()}
    # Fitted again, principal components can come out with other signs.
    tensors |= {f"fitted/{name}": buffer for name, buffer in module.named_buffers()}
    for number, optimizer in enumerate(optimizers):
        for index, state in optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer{number}/{index}/{key}": value for key, value in state.items()}
    with atomic_path(path) as partial:
        save_file({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, partial)


def load_checkpoint(path: Path, module: nn.Module, optimizers: Sequence[Optimizer]) -> tuple[int, float]:
    """Restore the module and optimizers. Returns the steps done and the seconds they took."""
    try:
        tensors = load_file(path)
        for name, weight in _trainable(module).items():
            weight.data.copy_(tensors[f"weights/{name}"])
        for name, buffer in module.named_buffers():
            buffer.copy_(tensors.get(f"fitted/{name}", buffer))
        for number, optimizer in enumerate(optimizers):
            state: dict[int, dict[str, torch.Tensor]] = {}
            for name, tensor in tensors.items():
                if name.startswith(f"optimizer{number}/"):
                    _, index, key = name.split("/")
                    state.setdefault(int(index), {})[key] = tensor.clone()
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        return int(tensors["step"]), float(tensors["seconds"])
    except (SafetensorError, KeyError, RuntimeError) as error:
        raise PromptDiffusionError(
            f"The checkpoint {path} is damaged ({first_line(error)}); delete it and resume, to redo that stage."
        ) from None


def _trainable(module: nn.Module) -> dict[str, nn.Parameter]:
    return {name: weight for name, weight in module.named_parameters() if weight.requires_grad}
