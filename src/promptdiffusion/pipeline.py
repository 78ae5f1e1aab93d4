"""The Python API."""

import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from promptdiffusion.drawing import write_in_batches
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.paper.catalogue import Catalogue
from promptdiffusion.paper.editing import loses_name
from promptdiffusion.paper.model import PaperModel
from promptdiffusion.paper.writer import PaperWriter
from promptdiffusion.progress import notify
from promptdiffusion.request import MAX_EXAMPLES, Request, Result, blend_requests
from promptdiffusion.retrieval import Retriever, check_texts
from promptdiffusion.runtime import Runtime
from promptdiffusion.settings import PromptedDenoiser, Settings
from promptdiffusion.storage import PaperFolder, refuse_occupied, save_model

MAX_TEXTS = 10_000_000
SHORT_LIKE_WORDS = 15  # a plan holds nearly every word of a shorter text

RequestLike = Request | Mapping[str, Any]


class PromptDiffusion:
    """A loaded model. Make one with `from_pretrained`."""

    def __init__(self, model: PaperModel, *, fast: bool = False) -> None:
        self._model = model.for_generation(fast=fast)

    @classmethod
    def from_pretrained(
        cls,
        folder: str | Path | None = None,
        *,
        device: str = "auto",
        precision: str = "auto",
        backbone: str | Path | None = None,
        fast: bool = False,
    ) -> "PromptDiffusion":
        """Load a model folder, or the shipped model. `backbone` is a folder that holds BART.

        `fast` trades exactness for speed: 8-bit weights, fewer steps and a shortlist of the vocabulary.
        """
        runtime = Runtime.choose(device, precision, fast=fast)
        return cls(PaperFolder.open(folder).load(runtime, None if backbone is None else str(backbone)), fast=fast)

    @property
    def fields(self) -> dict[str, tuple[str, ...]]:
        """The attributes that the model knows, with their values."""
        return dict(self._model.config.catalogue.fields)

    @property
    def denoiser(self) -> PromptedDenoiser:
        """The trained denoiser, to wrap and pass back as `Settings(denoiser=...)`."""
        return self._model.denoiser

    def generate(
        self,
        requests: RequestLike | Iterable[RequestLike],
        *,
        n: int = 1,
        seed: int | None = None,
        settings: Settings | None = None,
        retrieve_from: str | Path | Iterable[str] | None = None,
    ) -> list[Result]:
        """`n` texts for each request, in the order asked. Every request is checked before any is run.

        `retrieve_from` is a file or a list of your own texts. Each request gets the nearest of them as its example.
        """
        settings = settings or Settings()
        given = [requests] if isinstance(requests, Request | Mapping | str) else requests
        numbered = ((f"Request {number}", request) for number, request in enumerate(given, 1))
        checked = check_requests(numbered, n, self._model.config.catalogue, settings, retrieve_from is not None)
        own_texts = [] if retrieve_from is None else check_texts(retrieve_from)
        run = self._batches(checked, n, new_seed() if seed is None else seed, settings, own_texts, 0, set())
        return [result for _, results in run for result in results]

    def edit(
        self,
        text: str,
        attributes: Mapping[str, str] | None = None,
        *,
        strength: float | None = None,
        n: int = 1,
        seed: int | None = None,
        settings: Settings | None = None,
    ) -> list[Result]:
        """Rewrite a text with these attributes changed or, with none, in other words. Strength runs from 0 to 1."""
        request = Request(edit=text or "", attributes=attributes, strength=strength)
        return self.generate(request, n=n, seed=seed, settings=settings)

    def blend(
        self, first: str, second: str, *, points: int = 5, seed: int | None = None, settings: Settings | None = None
    ) -> list[Result]:
        """Texts at even steps from the subject of one text to that of another, both ends included."""
        return self.generate(blend_requests(first, second, points), seed=seed, settings=settings)

    def save_pretrained(self, folder: str | Path, *, force: bool = False) -> None:
        """Write the model to a folder. Replacing a model there takes `force`."""
        if not force:
            refuse_occupied(Path(folder))
        save_model(self._model, Path(folder))

    def _batches(
        self,
        requests: Sequence[Request],
        n: int,
        seed: int,
        settings: Settings,
        own_texts: Sequence[str],
        start: int,
        seen: set[str],
    ) -> Iterator[tuple[int, list[Result]]]:
        """Yield the index that the next batch starts at, and this batch's results.

        `seen` holds the texts that came before `start`, if they must be unique.
        """
        shown = {text for request in requests for text in request.texts}
        self._warn_of_long_texts(shown, "A text of the request is", "texts of the requests are")
        self._warn_of_long_texts(own_texts, "A text to retrieve from is", "texts to retrieve from are")
        if not settings.closeness and any(0 < len((r.like or "").split()) < SHORT_LIKE_WORDS for r in requests):
            notify("A short text to resemble often comes back nearly as it is, or garbled; a longer one works better.")
        catalogue = self._model.config.catalogue
        if any(request.edit and loses_name(request, catalogue) for request in requests):
            notify("The model knows no name in the text to edit, and may invent one; to keep yours, set it as name.")
        retriever = Retriever(self._model, own_texts) if own_texts else None
        writer = PaperWriter(self._model, settings)
        yield from write_in_batches(writer, catalogue, requests, n, seed, settings, start, seen, retriever)

    def _warn_of_long_texts(self, texts: Iterable[str], one: str, several: str) -> None:
        limit = self._model.config.codec.max_tokens
        excess = [len(self._model.backbone.tokenize([text])[0]) - limit for text in texts]
        if cut := [tokens for tokens in excess if tokens > 0]:
            which, by = (one, "by") if len(cut) == 1 else (f"{len(cut):,} {several}", "by up to")
            notify(f"{which} cut to the model's limit of {limit} tokens, {by} {max(cut):,} tokens.")


def new_seed() -> int:
    return secrets.randbelow(2**32)


def check_requests(
    requests: Iterable[tuple[str, RequestLike]],
    n: int,
    catalogue: Catalogue,
    settings: Settings,
    is_retrieving: bool,
    check_further: Callable[[Request], object] = lambda _: None,
) -> list[Request]:
    """Each request comes with where it was found, which an error then names."""
    if n < 1:
        raise PromptDiffusionError(f"n is {n}; ask for at least 1 text.")
    checked = []
    for place, request in requests:
        try:
            checked.append(catalogue.resolve(Request.parse(request), allow_unknown=settings.allow_unknown))
            check_further(checked[-1])
        except PromptDiffusionError as error:
            raise PromptDiffusionError(f"{place}: {error}" if place else str(error)) from None
        if settings.closeness and not (checked[-1].like or is_retrieving):
            raise PromptDiffusionError("closeness is to the text to resemble, but there is none; give one with --like.")
        if is_retrieving and checked[-1].edit:
            raise PromptDiffusionError("An edit follows its own text; leave out --retrieve-from.")
        if is_retrieving and checked[-1].like and len(checked[-1].examples) == MAX_EXAMPLES:
            raise PromptDiffusionError(f"The retrieved text would be one example too many; give under {MAX_EXAMPLES}.")
        if len(checked) * n > MAX_TEXTS:
            raise PromptDiffusionError(f"A run makes at most {MAX_TEXTS:,} texts; split it into several.")
    return checked
