"""Who writes the texts: the model with or without its checks, and the backbone as its makers left it."""

import hashlib
import json
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForSeq2SeqLM

from promptdiffusion.controls.control import in_words
from promptdiffusion.files import read_text, write_text
from promptdiffusion.model.pretrained import load_pretrained
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.pipeline import PromptDiffusion
from promptdiffusion.request import Request
from promptdiffusion.research.harness import CHUNK
from promptdiffusion.settings import Settings
from promptdiffusion.storage import DefaultFolder

UNCHECKED, BACKBONE = "checking off", "untuned backbone"
BACKBONE_ROWS, BACKBONE_TEMPERATURE = 32, 0.7


class Systems:
    """Texts are kept under `samples`, and are written again only for other requests, settings or weights."""

    def __init__(self, folder: DefaultFolder, runtime: Runtime, samples: Path, seed: int) -> None:
        self._folder, self._runtime, self._samples, self.seed = folder, runtime, samples, seed
        self.identity = folder.weights_sha256, folder.config.defaults.model_dump()

    def ours(self, name: str, requests: Sequence[Request], **changes: Any) -> list[str]:
        """A request that no draft meets gives an empty text, which counts as wrong."""
        settings, inputs = Settings(batch_size=CHUNK, **changes), (requests, sorted(changes.items()), self.identity)
        return self.kept(name, inputs, lambda: self.model.stream(requests, seed=self.seed, settings=settings))

    def backbone(self, name: str, requests: Sequence[Request]) -> list[str]:
        def write() -> list[str]:
            torch.manual_seed(self.seed)
            rows, texts = sorted(range(len(requests)), key=lambda row: len(requests[row].edit or "")), dict[int, str]()
            for start in range(0, len(rows), BACKBONE_ROWS):
                batch = rows[start : start + BACKBONE_ROWS]
                texts |= zip(batch, self._untuned([requests[row] for row in batch]), strict=True)
            return [texts[row] for row in range(len(requests))]

        return self.kept(name, requests, write)

    def kept(self, name: str, inputs: object, write: Callable[[], Any]) -> list[str]:
        path = self._samples / f"{name.replace(' ', '_')}.json"
        made_by = hashlib.sha256(repr((inputs, self.seed)).encode()).hexdigest()[:16]
        if not path.exists() or json.loads(read_text(path))["made_by"] != made_by:
            texts = [getattr(result, "text", result) for result in write()]
            content = {"made_by": made_by, "hardware": self._runtime.hardware, "texts": texts}
            path.parent.mkdir(parents=True, exist_ok=True)
            write_text(path, json.dumps(content, indent=0, ensure_ascii=False) + "\n")
        return json.loads(read_text(path))["texts"]

    @cached_property
    def model(self) -> PromptDiffusion:
        return PromptDiffusion(self._folder.load_to_write(self._runtime))

    @cached_property
    def _backbone(self) -> tuple[Any, Any]:
        network, tokenizer = load_pretrained(self._folder.config.backbone, AutoModelForSeq2SeqLM, self._runtime.dtype)
        return network.to(self._runtime.device), tokenizer

    def _untuned(self, requests: Sequence[Request]) -> list[str]:
        """Beam search for a record or a given text, and sampling where many texts would be right."""
        network, tokenizer = self._backbone
        is_record = requests[0].only is not False and requests[0].attributes and "domain" not in requests[0].attributes
        has_source = requests[0].edit or requests[0].fill
        search = (
            {"num_beams": 4} if is_record or has_source else {"do_sample": True, "temperature": BACKBONE_TEMPERATURE}
        )
        inputs = tokenizer([*map(_instruction, requests)], padding=True, return_tensors="pt").to(self._runtime.device)
        return tokenizer.batch_decode(network.generate(**inputs, max_new_tokens=96, **search), skip_special_tokens=True)


def _instruction(request: Request) -> str:
    """In the wordings that the backbone was tuned on."""
    given = request.attributes
    if request.fill:
        return f"Write the missing sentence of this story: {request.fill}"
    if request.edit:
        changes = [f"change the {in_words(name)} to {value}" for name, value in given.items()]
        change = request.prompt or "".join(changes)
        return f"Rewrite this text, and {change}: {request.edit}" if change else f"Paraphrase this: {request.edit}"
    if request.prompt:
        return request.prompt
    if request.examples:
        return f"Write another question like these: {' | '.join(request.examples)}"
    if request.word_count:
        return f"Write a description of a restaurant in exactly {request.word_count} words."
    if request.only is False:
        return f"Write a description of a restaurant with {', '.join(map(' = '.join, given.items()))}."
    if "domain" in given:
        about = f"news article about {given['topic']}" if "topic" in given else f"{given['sentiment']} movie review"
        return f"Write a {about}."
    listed = ", ".join(f"{in_words(name)} = {value}" for name, value in given.items())
    return f"Produce a detailed sentence that describes all this data: {listed}"
