"""Libraries that only evaluation needs."""

import importlib
from typing import Any

from promptdiffusion.errors import PromptDiffusionError


def extra(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise PromptDiffusionError(
            f'{module.split(".")[0]} is not installed; run pip install ".[evaluate]" in the checkout.'
        ) from None
