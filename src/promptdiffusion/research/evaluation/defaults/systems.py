"""Who writes the texts: the model with or without its checks, and the backbone as its makers left it."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForSeq2SeqLM

from promptdiffusion.controls.control import in_words
from promptdiffusion.files import read_text, write_text
from promptdiffusion.model.pretrained import load_pretrained
from promptdiffusion.pipeline import PromptDiffusion
from promptdiffusion.request import Request
from promptdiffusion.runtime import Runtime
from promptdiffusion.settings import Settings
from promptdiffusion.storage import open_model

UNCHECKED, BACKBONE = "checking off", "untuned backbone"
BACKBONE_ROWS, BACKBONE_TEMPERATURE = 32, 0.7


class Systems:
    """Texts are kept under `samples`, and are not written again while they are there."""

    def __init__(self, model: Path | None, runtime: Runtime, samples: Path, seed: int, batch_size: int = 32) -> None:
        self._folder, self._runtime, self._samples, self._seed = open_model(model), runtime, samples, seed
        self._settings = Settings(batch_size=batch_size)

    def ours(self, name: str, requests: Sequence[Request], **changes: Any) -> list[str]:
        """A request that no draft meets gives an empty text, which counts as wrong."""
        settings = replace(self._settings, **changes)
        return self._kept(name, lambda: self._model.stream(requests, seed=self._seed, settings=settings), len(requests))

    def backbone(self, name: str, requests: Sequence[Request]) -> list[str]:
        batches = (requests[start : start + BACKBONE_ROWS] for start in range(0, len(requests), BACKBONE_ROWS))
        torch.manual_seed(self._seed)
        return self._kept(name, lambda: (text for batch in batches for text in self._untuned(batch)), len(requests))

    def _kept(self, name: str, write: Callable[[], Any], count: int) -> list[str]:
        path = self._samples / f"{name}.json"
        made_by = {"weights": self._folder.weights_sha256[:16], "seed": self._seed, "count": count}
        if not path.exists() or json.loads(read_text(path))["made_by"] != made_by:
            texts = [getattr(result, "text", result) for result in write()]
            content = {"made_by": made_by, "hardware": self._runtime.hardware, "texts": texts}
            path.parent.mkdir(parents=True, exist_ok=True)
            write_text(path, json.dumps(content, indent=0, ensure_ascii=False) + "\n")
        return json.loads(read_text(path))["texts"]

    @cached_property
    def _model(self) -> PromptDiffusion:
        return PromptDiffusion(self._folder.load(self._runtime))

    @cached_property
    def _backbone(self) -> tuple[Any, Any]:
        network, tokenizer = load_pretrained(self._folder.config.backbone, AutoModelForSeq2SeqLM, self._runtime.dtype)
        return network.to(self._runtime.device), tokenizer

    def _untuned(self, requests: Sequence[Request]) -> list[str]:
        """Beam search for a record, and sampling where many texts would be right."""
        network, tokenizer = self._backbone
        is_record = requests[0].only is not False and requests[0].attributes and "domain" not in requests[0].attributes
        search = {"num_beams": 4} if is_record else {"do_sample": True, "temperature": BACKBONE_TEMPERATURE}
        inputs = tokenizer([*map(_instruction, requests)], padding=True, return_tensors="pt").to(self._runtime.device)
        return tokenizer.batch_decode(network.generate(**inputs, max_new_tokens=96, **search), skip_special_tokens=True)


def _instruction(request: Request) -> str:
    """In the wordings that the backbone was tuned on."""
    given = request.attributes
    if request.prompt:
        return request.prompt
    if request.examples:
        return f"Write another question like these: {' | '.join(request.examples)}"
    if request.word_count:
        return f"Write a description of a restaurant in exactly {request.word_count} words."
    if "domain" in given:
        about = f"news article about {given['topic']}" if "topic" in given else f"{given['sentiment']} movie review"
        return f"Write a {about}."
    listed = ", ".join(f"{in_words(name)} = {value}" for name, value in given.items())
    return f"Produce a detailed sentence that describes all this data: {listed}"
