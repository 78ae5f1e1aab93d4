"""A stage's weights, optimizer state and progress, in one safetensors file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.optim import Optimizer

from promptdiffusion.errors import PromptDiffusionError, first_line
from promptdiffusion.files import atomic_path
from promptdiffusion.model.runtime import is_out_of_memory


@dataclass
class StageState:
    step: int = 0  # how many are done
    seconds: float = 0.0
    is_over: bool = False
    best_step: int = 0  # these three for a stage that stops early
    best_loss: float = math.inf
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    def note(self, held_out_loss: float, module: nn.Module) -> None:
        if held_out_loss < self.best_loss:
            self.best_step, self.best_loss = self.step, held_out_loss
            self.best_weights = {name: weight.data.clone() for name, weight in _trainable(module).items()}

    def finish(self, module: nn.Module) -> None:
        for name, best in self.best_weights.items():
            module.get_parameter(name).data.copy_(best)
        self.is_over, self.best_weights = True, {}


_NUMBERS = {"step": int, "seconds": float, "is_over": bool, "best_step": int, "best_loss": float}


def save_checkpoint(path: Path, state: StageState, module: nn.Module, optimizers: Sequence[Optimizer]) -> None:
    tensors = {name: torch.tensor(getattr(state, name), dtype=torch.float64) for name in _NUMBERS}
    tensors |= {f"weights/{name}": weight.data for name, weight in _trainable(module).items()}
    tensors |= {f"best/{name}": weight for name, weight in state.best_weights.items()}
    # Fitted again, principal components can come out with other signs.
    tensors |= {f"fitted/{name}": buffer for name, buffer in module.named_buffers()}
    for number, optimizer in enumerate(optimizers):
        for index, moments in optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer{number}/{index}/{key}": value for key, value in moments.items()}
    with atomic_path(path) as partial:
        save_file({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, partial)


def load_checkpoint(path: Path, module: nn.Module, optimizers: Sequence[Optimizer]) -> StageState:
    """Also restores the module and the optimizers."""
    try:
        tensors = load_file(path)
        for name, weight in _trainable(module).items():
            weight.data.copy_(tensors[f"weights/{name}"])
        for name, buffer in module.named_buffers():
            buffer.copy_(tensors.get(f"fitted/{name}", buffer))
        for number, optimizer in enumerate(optimizers):
            moments: dict[int, dict[str, Tensor]] = {}
            for name, tensor in _under(f"optimizer{number}/", tensors).items():
                index, key = name.split("/")
                moments.setdefault(int(index), {})[key] = tensor
            optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
        numbers = {name: kind(tensors[name]) for name, kind in _NUMBERS.items() if name in tensors}
        return StageState(**numbers, best_weights=_under("best/", tensors))
    except (SafetensorError, KeyError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise
        raise PromptDiffusionError(
            f"The checkpoint {path} is damaged ({first_line(error)}); delete it and resume, to redo that stage."
        ) from None


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor.clone() for name, tensor in tensors.items() if name.startswith(prefix)}


def _trainable(module: nn.Module) -> dict[str, nn.Parameter]:
    return {name: weight for name, weight in module.named_parameters() if weight.requires_grad}
