"""The device and the precision that suits it."""

import errno
import re
import time
from dataclasses import dataclass

import torch

from promptdiffusion.errors import PromptDiffusionError

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_NO_MEMORY = re.compile(
    "out of memory|not enough memory|(can't|cannot) allocate memory|bad_alloc|paging file is too small", re.IGNORECASE
)


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    dtype: torch.dtype
    converts: bool = False  # whether the default model writes on ONNX Runtime, which is in fp32

    @classmethod
    def choose(cls, device: str = "auto", precision: str = "auto") -> "Runtime":
        chosen = _choose_device(device.lower())
        precision = precision.lower()
        if precision == "auto":
            return cls(chosen, torch.bfloat16 if has_fast_bf16(chosen) else torch.float32, chosen.type == "cpu")
        if precision not in PRECISIONS:
            raise PromptDiffusionError(f"Unknown precision {precision!r}; use auto, {', '.join(PRECISIONS)}.")
        return cls(chosen, PRECISIONS[precision])

    @property
    def precision(self) -> str:
        return next(name for name, dtype in PRECISIONS.items() if dtype == self.dtype)

    @property
    def hardware(self) -> str:
        kind = f" ({torch.backends.cpu.get_cpu_capability()})" * (self.device.type == "cpu")
        return f"{self.device.type}{kind}, {self.precision}, threads: {torch.get_num_threads()}"

    def busy_seconds(self) -> float:
        """A clock. On a CPU it counts processor time a thread, which other work on the machine does not move."""
        return time.process_time() / torch.get_num_threads() if self.device.type == "cpu" else time.monotonic()

    def autocast(self) -> torch.autocast:
        reduced = self.dtype != torch.float32
        return torch.autocast(self.device.type, self.dtype if reduced else None, enabled=reduced)


def _choose_device(name: str) -> torch.device:
    # The count includes cards that this driver or this build of PyTorch cannot start.
    available = [f"cuda:{index}" for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0)]
    available += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    chosen = {"auto": available[0], "cuda": "cuda:0"}.get(name, name)
    if chosen not in available:
        raise PromptDiffusionError(f"Device {name!r} is not available here; use {' or '.join(available)}.")
    return torch.device(chosen)


def has_fast_bf16(device: torch.device) -> bool:
    """Emulated bf16 is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def is_out_of_memory(error: BaseException | None) -> bool:
    """On a CPU or on MPS, PyTorch says so only in words, and libraries wrap its error in their own."""
    if error is None:
        return False
    return (
        isinstance(error, MemoryError | torch.OutOfMemoryError)
        or (isinstance(error, OSError) and error.errno == errno.ENOMEM)
        or (isinstance(error, RuntimeError | OSError) and bool(_NO_MEMORY.search(str(error))))
        or is_out_of_memory(error.__cause__)
    )
