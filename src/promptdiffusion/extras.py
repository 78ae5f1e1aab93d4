"""Libraries that only some commands need."""

import importlib
from typing import Any

from promptdiffusion.errors import PromptDiffusionError


def extra(module: str, group: str = "evaluate") -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise PromptDiffusionError(
            f'{module.split(".")[0]} is not installed; run pip install "promptdiffusion[{group}]".'
        ) from None
