"""The Python API."""

import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.model import Model
from promptdiffusion.models.denoiser import PromptedDenoiser
from promptdiffusion.progress import notify, progress
from promptdiffusion.prompts.catalogue import Catalogue
from promptdiffusion.prompts.request import MAX_EXAMPLES, Request, Result, TextGenerator
from promptdiffusion.retrieval import Retriever, check_texts
from promptdiffusion.runtime import Runtime
from promptdiffusion.sampling import DiffusionWriter
from promptdiffusion.seeds import derive_seed
from promptdiffusion.settings import Settings
from promptdiffusion.storage import ModelFolder, refuse_occupied, save_model

MAX_TEXTS = 10_000_000
SHORT_LIKE_WORDS = 15  # a plan holds nearly every word of a shorter text
MAX_DRAWS = 8  # for each text, when duplicates are redrawn

RequestLike = Request | Mapping[str, Any]


class PromptDiffusion:
    """A loaded model. Make one with `from_pretrained`."""

    def __init__(self, model: Model) -> None:
        model.codec.decoder.merge_adapters()
        # Not frozen: autocast keeps its cast of a weight only if that weight could take a gradient.
        self._model = model.eval()

    @classmethod
    def from_pretrained(
        cls,
        folder: str | Path | None = None,
        *,
        device: str = "auto",
        precision: str = "auto",
        backbone: str | Path | None = None,
    ) -> "PromptDiffusion":
        """Load a model folder, or the shipped model. `backbone` is a folder that holds BART."""
        runtime = Runtime.choose(device, precision)
        return cls(ModelFolder.open(folder).load(runtime, None if backbone is None else str(backbone)))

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
        shown = {text for request in requests for text in (request.like or "", *request.examples)}
        self._warn_of_long_texts(shown, "An example is", "examples are")
        self._warn_of_long_texts(own_texts, "A text to retrieve from is", "texts to retrieve from are")
        if not settings.closeness and any(0 < len((r.like or "").split()) < SHORT_LIKE_WORDS for r in requests):
            notify("A short text to resemble often comes back nearly as it is, or garbled; a longer one works better.")
        retriever = Retriever(self._model, own_texts) if own_texts else None
        writer = DiffusionWriter(self._model, settings)
        yield from write_in_batches(writer, requests, n, seed, settings, start, seen, retriever)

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
        if is_retrieving and checked[-1].like and len(checked[-1].examples) == MAX_EXAMPLES:
            raise PromptDiffusionError(f"The retrieved text would be one example too many; give under {MAX_EXAMPLES}.")
        if len(checked) * n > MAX_TEXTS:
            raise PromptDiffusionError(f"A run makes at most {MAX_TEXTS:,} texts; split it into several.")
    return checked


def write_in_batches(
    writer: TextGenerator,
    requests: Sequence[Request],
    n: int,
    seed: int,
    settings: Settings,
    start: int,
    seen: set[str],
    retriever: Retriever | None = None,
) -> Iterator[tuple[int, list[Result]]]:
    total = len(requests) * n
    with progress("generating", total, start, show=total > settings.batch_size) as advance:
        for first in range(start, total, settings.batch_size):
            end = min(first + settings.batch_size, total)
            wanted = {index: requests[index // n] for index in range(first, end)}
            if retriever:
                found = retriever.complete([*wanted.values()], [derive_seed(int(seed), index) for index in wanted])
                wanted = dict(zip(wanted, found, strict=True))
            yield end, _draw(writer, wanted, seed, seen if settings.unique else None)
            advance(end - first)
    if settings.unique and len(seen) < total:
        notify(
            f"Only {len(seen)} of {total} texts are unique after {MAX_DRAWS} draws each; "
            "raise the temperature or loosen the request for more."
        )


def _draw(writer: TextGenerator, wanted: dict[int, Request], seed: int, seen: set[str] | None) -> list[Result]:
    results: dict[int, Result] = {}
    for attempt in range(MAX_DRAWS):
        missing = [index for index in wanted if index not in results]
        seeds = [derive_seed(int(seed), index, attempt) for index in missing]
        texts = writer.write([wanted[index] for index in missing], seeds)
        for index, text_seed, text in zip(missing, seeds, texts, strict=True):
            if seen is None or text not in seen:
                results[index] = Result(text, text_seed, wanted[index])
            if seen is not None:
                seen.add(text)
    return [results[index] for index in sorted(results)]
