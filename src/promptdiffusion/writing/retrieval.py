"""Finding a request's example among the user's own texts."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Protocol

import torch
from torch import Tensor
from torch.nn.functional import normalize

from promptdiffusion.data.tables.reading import read_columns
from promptdiffusion.data.tables.table import as_cell
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.progress import progress
from promptdiffusion.request import MAX_EXAMPLE_CHARACTERS, Request
from promptdiffusion.seeds import derive_seed

MAX_TEXTS = 50_000
BATCH_TEXTS = 16
TIE = 0.08  # texts whose cosine is this near the best take turns, or every output would have one subject
MOST_TIED = 32


class Planning(Protocol):
    def encode(self, texts: Sequence[str]) -> Tensor: ...

    def expected_plans(self, requests: Sequence[Request]) -> Tensor: ...


def check_texts(source: str | Path | Iterable[str]) -> list[str]:
    """The different texts of a file, or of a list."""
    is_file = isinstance(source, str | Path)
    name = str(source) if is_file else "retrieve_from"
    if isinstance(source, str | Path):
        given = ((place, text) for place, (text,) in read_columns(Path(source), ["text"]))
    else:
        try:
            given = ((f"{name} item {number}", text) for number, text in enumerate(source, 1))
        except TypeError:
            raise PromptDiffusionError(f"{name} is {source!r:.50}; give a file or a list of texts.") from None
    texts: dict[str, None] = {}
    for place, text in given:
        if not isinstance(text, str) or len(text) > MAX_EXAMPLE_CHARACTERS:
            raise PromptDiffusionError(
                f"{place} is not a text of up to {MAX_EXAMPLE_CHARACTERS:,} characters; split or remove it."
            )
        if text.strip():
            texts[as_cell(place, text)] = None
        if len(texts) > MAX_TEXTS:
            raise PromptDiffusionError(f"{name} holds more than {MAX_TEXTS:,} texts; give a part of them.")
    if not texts:
        raise PromptDiffusionError(f"{name} holds no texts; give one a {'line' if is_file else 'item'}.")
    return list(texts)


class Retriever:
    """A request is near a text if the plan that the denoiser expects for it is near that text's plan."""

    def __init__(self, planner: Planning, texts: Sequence[str]) -> None:
        self._planner, self._texts, plans = planner, sorted(texts, key=lambda text: (len(text), text)), []
        with progress("reading the texts", len(texts), show=len(texts) > 500) as advance:
            for start in range(0, len(texts), BATCH_TEXTS):
                plans.append(planner.encode(self._texts[start : start + BATCH_TEXTS]))
                advance(len(plans[-1]))
        self._plans = normalize(torch.cat(plans).flatten(1))

    def complete(self, requests: Sequence[Request], seeds: Sequence[int]) -> list[Request]:
        """Each request with its text: as the one to resemble or, if it has that already, as one more example."""
        completed = []
        expected = normalize(self._planner.expected_plans(requests).flatten(1))
        best, places = (expected @ self._plans.T).topk(min(MOST_TIED, len(self._texts)))
        for request, seed, cosines, row in zip(requests, seeds, best, places, strict=True):
            tied = sorted(row[cosines >= cosines[0] - TIE].tolist())
            text = self._texts[tied[derive_seed(seed, "retrieval") % len(tied)]]
            examples = (*request.examples, text)
            completed.append(request.model_copy(update={"examples": examples} if request.like else {"like": text}))
        return completed
