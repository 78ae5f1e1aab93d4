"""Gradio's environment variables. This module does not import Gradio, which reads some of them as it is imported."""

import os

_HARMLESS = ("GRADIO_TEMP_DIR", "GRADIO_BLOCKED_PATHS")


def drop_gradio_variables() -> None:
    """Set for another app, they would serve folders, trust other sites or open a code editor. Few have an argument."""
    for name in [name for name in os.environ if name.startswith("GRADIO_") and name not in _HARMLESS]:
        del os.environ[name]
