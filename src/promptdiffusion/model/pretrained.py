"""Pretrained models from the Hugging Face hub or a folder."""

from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any

import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError

from promptdiffusion.errors import PromptDiffusionError, first_line
from promptdiffusion.model.runtime import is_out_of_memory
from promptdiffusion.progress import notify

_FILES = _CONFIG, _WEIGHTS = "config.json", "model.safetensors"
_TOKENIZERS = ("tokenizer.json", "vocab.txt")  # either will do
_loading = Lock()  # `transformers` patches its classes while it loads, and two threads can leave them patched


def load_pretrained(name_or_folder: str, model_class: Any | str, dtype: torch.dtype) -> tuple[Any, Any]:
    """The model and its tokenizer. Only safetensors are read, and the network only on first use."""
    import transformers  # slow, and a converted model does without it

    folder = locate(name_or_folder)
    model_class = getattr(transformers, model_class) if isinstance(model_class, str) else model_class
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        with _loading:
            model, report = model_class.from_pretrained(
                folder, dtype=dtype, use_safetensors=True, trust_remote_code=False, output_loading_info=True
            )
        if missing := [key for key in report["missing_keys"] if not key.startswith("pooler.")]:  # which we never use
            raise ValueError(f"no weight {min(missing)}")
    except Exception as error:  # a damaged file surfaces as any of several libraries' errors
        if is_out_of_memory(error):
            raise PromptDiffusionError(
                f"Out of memory while loading {name_or_folder}; close other programs, or use a machine with more."
            ) from error
        raise PromptDiffusionError(
            f"Cannot load a pretrained model from {folder} ({first_line(error)}); "
            "check that it is the right kind of model, or delete it and download it again."
        ) from error
    # With no file to read, transformers makes a tokenizer that knows no words, and every text comes out blank.
    if not any((Path(folder) / file).is_file() for file in (*_TOKENIZERS, *tokenizer.vocab_files_names.values())):
        raise PromptDiffusionError(
            f"{folder} has no tokenizer files; add the model's tokenizer.json, or download the model again."
        )
    return model.eval(), tokenizer


def lasting_name(backbone: str | Path) -> str:
    """The model keeps this name, and must find a folder from any working directory."""
    return str(Path(backbone).resolve() if Path(backbone).is_dir() else backbone)


def locate(name_or_folder: str) -> str:
    if Path(name_or_folder).is_dir():
        return name_or_folder
    if Path(name_or_folder).is_absolute() or name_or_folder.startswith((".", "~")):
        raise PromptDiffusionError(
            f"There is no folder {name_or_folder}; give --backbone or --embedder one that holds the pretrained model."
        )
    try:
        cached = {file: try_to_load_from_cache(name_or_folder, file) for file in (*_FILES, *_TOKENIZERS)}
        present = {file for file, path in cached.items() if isinstance(path, str)}
        if present > set(_FILES):
            return str(Path(str(cached[_CONFIG])).parent)
        notify(f"Downloading {name_or_folder} from the Hugging Face hub (first use only).")
        return _download(name_or_folder)
    except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
        raise PromptDiffusionError(
            f"{name_or_folder} is not a folder and cannot be downloaded ({type(error).__name__}); "
            "connect to the network once, or give a folder that holds it (see --backbone and --embedder)."
        ) from error


def _download(name: str) -> str:
    """File by file, since a mirror may serve a model's files and not their listing."""
    hf_hub_download(name, _CONFIG)
    for file in (*_TOKENIZERS, "tokenizer_config.json"):
        with suppress(EntryNotFoundError):  # few models have all three
            hf_hub_download(name, file)
    return str(Path(hf_hub_download(name, _WEIGHTS)).parent)  # last, so that a broken download is not taken for whole
