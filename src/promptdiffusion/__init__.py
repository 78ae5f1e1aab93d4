"""Controllable text generation by prompt-guided diffusion. The names here are the whole public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from promptdiffusion.errors import PromptDiffusionError, UnmetRequestError
from promptdiffusion.request import Request, Result

if TYPE_CHECKING:
    from promptdiffusion.augmentation.api import augment
    from promptdiffusion.pipeline import PromptDiffusion
    from promptdiffusion.settings import Settings
    from promptdiffusion.training.api import train

__all__ = [
    "PromptDiffusion",
    "PromptDiffusionError",
    "Request",
    "Result",
    "Settings",
    "UnmetRequestError",
    "augment",
    "train",
]

# These import torch, which takes seconds, so they load on first use.
_LAZY = {"PromptDiffusion": "pipeline", "Settings": "settings", "augment": "augmentation.api", "train": "training.api"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
