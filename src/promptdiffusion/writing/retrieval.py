"""Finding a request's example among the user's own texts."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn.functional import normalize

from promptdiffusion.controls.control import Classes
from promptdiffusion.data.tables.reading import read_columns
from promptdiffusion.data.tables.table import as_cell
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.model.outside_models import CLEAR_SENTIMENT, OPPOSITES, EntailmentModel
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.progress import progress
from promptdiffusion.request import MAX_EXAMPLE_CHARACTERS, Request
from promptdiffusion.seeds import derive_seed
from promptdiffusion.writing.anonymising import Anonymiser

MAX_TEXTS = 50_000
BATCH_TEXTS = 16
TIE = 0.08  # texts whose cosine is this near the best take turns, or every output would have one subject
MOST_TIED = 32
MOOD = "sentiment"


class Floor(NamedTuple):
    cosine: float  # of a text with a request that has a subject
    lead: float  # of its cosine with the class that is asked for, over that with any other


# Each form's plans have their own scale.
FLOOR, PAPER_FLOOR = Floor(0.2, 0.04), Floor(0.0, 0.0)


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

    def __init__(
        self,
        planner: Planning,
        texts: Sequence[str],
        classes: Classes,
        floor: Floor,
        runtime: Runtime,
        checker: EntailmentModel | None = None,
    ) -> None:
        """With a `checker`, it judges a text's sentiment, which a plan holds too weakly."""
        self._checker = checker
        self._planner, self._texts, plans = planner, sorted(texts, key=lambda text: (len(text), text)), []
        with progress("reading the texts", len(texts), show=len(texts) > 500) as advance:
            for start in range(0, len(texts), BATCH_TEXTS):
                plans.append(planner.encode(self._texts[start : start + BATCH_TEXTS]))
                advance(len(plans[-1]))
        self._plans, self._classes, self._floor = normalize(torch.cat(plans).flatten(1)), classes, floor
        self._class_cosines = cache(self._cosines_with_values)
        # Only of the texts that are taken, since finding names costs more than the search.
        self._anonymiser = cache(lambda text: Anonymiser([[text]], runtime))

    def complete(self, requests: Sequence[Request], seeds: Sequence[int]) -> list[Request]:
        """Each request with a text that matches: as the one to resemble or, if it has that, as one more example."""
        completed = []
        for request, seed, cosines in zip(requests, seeds, self._cosines(requests), strict=True):
            if real := self._match(request, cosines, derive_seed(seed, "retrieval")):
                (text,) = self._anonymiser(real).swap([real], derive_seed(seed, "details"))
                shown = {"examples": (*request.examples, text)} if request.like else {"like": text}
                completed.append(request.model_copy(update=shown))
            else:
                completed.append(request)
        return completed

    def _match(self, request: Request, cosines: Tensor, draw: int) -> str | None:
        """The decoder follows an example over a label, so a text must clearly be of the classes that are asked for."""
        wanted = {field: _wanted(request, field, values) for field, values in self._classes.items()}
        checker, moods = self._checker, wanted.get(MOOD, [])
        mood = wanted.pop(MOOD)[0] if checker and len(moods) == 1 and moods[0] in OPPOSITES else None
        fits = self._agree_with(wanted) & (cosines >= (self._floor.cosine if _has_a_subject(request) else -1))
        best, places = cosines.masked_fill(~fits, -torch.inf).topk(min(MOST_TIED, int(fits.sum())))
        near = {
            self._texts[place]: cosine for place, cosine in sorted(zip(places.tolist(), best.tolist(), strict=True))
        }
        if checker and mood:
            near = {text: cosine for text, cosine in near.items() if checker.leaning(text, mood) >= CLEAR_SENTIMENT}
        tied = [text for text, cosine in near.items() if cosine >= max(near.values()) - TIE]
        return tied[draw % len(tied)] if tied else None

    def _agree_with(self, classes: dict[str, list[str]]) -> Tensor:
        agree = torch.ones(len(self._texts), dtype=torch.bool, device=self._plans.device)
        for field, values in classes.items():
            wanted = torch.tensor([own in values for own in self._classes[field]])
            if wanted.any() and not wanted.all():
                cosines = self._class_cosines(field)
                agree &= cosines[wanted].amax(0) - cosines[~wanted].amax(0) >= self._floor.lead
        return agree

    def _cosines_with_values(self, field: str) -> Tensor:
        requests = [Request(attributes={field: value}) for value in self._classes[field]]
        starts = range(0, len(requests), BATCH_TEXTS)
        return torch.cat([self._cosines(requests[start : start + BATCH_TEXTS]) for start in starts])

    def _cosines(self, requests: Sequence[Request]) -> Tensor:
        """`[requests, texts]`"""
        return normalize(self._planner.expected_plans(requests).flatten(1)) @ self._plans.T


def _wanted(request: Request, field: str, values: Iterable[str]) -> list[str]:
    return [
        own for own in values if request.attributes.get(field, own) == own and own not in request.avoid.get(field, ())
    ]


def _has_a_subject(request: Request) -> bool:
    """A request for a mood or a length alone suits a text about anything."""
    return bool(request.prompt or request.texts or request.keep or request.fill or {*request.attributes} - {MOOD})
