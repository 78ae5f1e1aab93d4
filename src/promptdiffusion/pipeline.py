"""The Python API."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from promptdiffusion.controls.catalogue import OpenCatalogue
from promptdiffusion.data.tables.table import as_cell
from promptdiffusion.errors import PromptDiffusionError, UnmetRequestError
from promptdiffusion.model.model import Model
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.request import MAX_EXAMPLES, Request, Result, blend_requests
from promptdiffusion.seeds import derive_seed, new_seed
from promptdiffusion.settings import PromptedDenoiser, Settings
from promptdiffusion.storage import AnyModel, open_model, refuse_occupied, save_model
from promptdiffusion.writing.forms import AnyCatalogue, drawing_for, retriever_for, writer_for
from promptdiffusion.writing.retrieval import check_texts
from promptdiffusion.writing.spool import Spool
from promptdiffusion.writing.steering import Classifier

MAX_TEXTS = 10_000_000

RequestLike = Request | Mapping[str, Any] | str


class PromptDiffusion:
    """A loaded model. Make one with `from_pretrained`."""

    def __init__(self, model: AnyModel, *, fast: bool = False, folder: str | Path | None = None) -> None:
        self._model, self._folder = model.for_generation(fast=fast), folder

    @classmethod
    def from_pretrained(
        cls,
        folder: str | Path | None = None,
        *,
        device: str = "auto",
        precision: str = "auto",
        backbone: str | Path | None = None,
        embedder: str | Path | None = None,
        fast: bool = False,
    ) -> "PromptDiffusion":
        """Load a model folder, or the default model. `backbone` and `embedder` are folders, for use offline.

        `fast` trades some quality for speed.
        """
        runtime = Runtime.choose(device, precision)
        copies = (None if copy is None else str(copy) for copy in (backbone, embedder))
        return cls(open_model(folder).load_to_write(runtime, *copies), fast=fast, folder=folder)

    @property
    def fields(self) -> dict[str, tuple[str, ...]]:
        """The fields and values that the model knows by name. The default model takes any others as facts."""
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

        `retrieve_from` is a file or a list of your own texts. A request gets the nearest that matches it as its
        example, with made-up personal details.
        If no draft meets a request, the others are still written, and `UnmetRequestError` then holds them.
        """
        results = list(self.stream(requests, n=n, seed=seed, settings=settings, retrieve_from=retrieve_from))
        for unmet in (result for result in results if result.is_withheld):
            written = [result for result in results if not result.is_withheld]
            raise UnmetRequestError(f"Request {unmet.index // n + 1}: {unmet.failure}", written)
        return results

    def stream(
        self,
        requests: RequestLike | Iterable[RequestLike],
        *,
        n: int = 1,
        seed: int | None = None,
        settings: Settings | None = None,
        retrieve_from: str | Path | Iterable[str] | None = None,
        start: int = 0,
        written: Iterable[str] = (),
    ) -> Iterator[Result]:
        """As `generate`, but each batch is given out when it is done, and an unmet request is a result with no text.

        To go on with a run, give the `index` to `start` at and, if they must be unique, the texts `written` before it.
        """
        settings, model = settings or Settings(), self._model
        numbered = ((f"Request {number}", request) for number, request in enumerate(_one_or_many(requests), 1))
        checked = check_requests(numbered, n, model.config.catalogue, settings, retrieve_from is not None)
        own_texts = [] if retrieve_from is None else check_texts(retrieve_from)
        writer_for(model, settings).warn(checked, own_texts)
        retriever = retriever_for(model, own_texts, settings) if own_texts else None
        run_seed = new_seed() if seed is None else int(seed)
        return drawing_for(model, checked, settings).results(checked, n, run_seed, start, set(written), retriever)

    def encode(self, texts: str | Iterable[str]) -> Tensor:
        """The texts' plans, `[texts, K, D]`, on the CPU."""
        given = list(_one_or_many(texts))
        if not given or not all(isinstance(text, str) and text.strip() for text in given):
            raise PromptDiffusionError("encode takes texts, and one is empty or is no text; give strings.")
        writer, size = writer_for(self._model, Settings()), Settings().batch_size
        return torch.cat([writer.encode(given[start : start + size]).cpu() for start in range(0, len(given), size)])

    def decode(self, plans: Tensor, *, seed: int = 0, settings: Settings | None = None) -> list[str]:
        """A text for each plan, with no prompt. A plan holds what a text is about, and not its names or numbers."""
        settings, shape = settings or Settings(), self._model.plan_shape
        if not (isinstance(plans, Tensor) and plans.shape[1:] == shape and plans.isfinite().all()):
            raise PromptDiffusionError(f"Plans are a finite tensor [texts, {shape[0]}, {shape[1]}]; use encode's.")
        writer, size = writer_for(self._model, settings), settings.batch_size
        seeds = [derive_seed(seed, index) for index in range(len(plans))]
        batches = (
            (plans[start : start + size].float(), seeds[start : start + size]) for start in range(0, len(plans), size)
        )
        return [text for batch in batches for text in writer.from_plans(*batch)]

    def fit_classifier(self, texts: Iterable[str], labels: Iterable[object]) -> Classifier:
        """A classifier of these labelled texts' plans. Its `towards(label)` is a guide for `Settings(guides=...)`."""
        if not isinstance(self._model, Model):
            raise PromptDiffusionError("A model of the paper's form takes no guides; use the default model.")
        names = [as_cell(f"Label {number}", label) for number, label in enumerate(_one_or_many(labels), 1)]
        if not all(names):
            raise PromptDiffusionError(f"Label {names.index('') + 1} is empty; give it, or leave its text out.")
        return Classifier.fit(self.encode, list(_one_or_many(texts)), names)

    def edit(
        self,
        text: str,
        attributes: Mapping[str, str] | None = None,
        *,
        prompt: str | None = None,
        strength: float | None = None,
        n: int = 1,
        seed: int | None = None,
        settings: Settings | None = None,
    ) -> list[Result]:
        """Rewrite a text with these attributes changed, as `prompt` says, or else in other words."""
        request = Request(edit="" if text is None else text, attributes=attributes, prompt=prompt, strength=strength)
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


def _one_or_many(given: Any) -> Iterable[Any]:
    is_one = isinstance(given, Request | Mapping | str) or getattr(given, "ndim", 1) == 0
    return [given] if is_one or not isinstance(given, Iterable) else given


def check_requests(
    requests: Iterable[tuple[str, RequestLike]],
    n: int,
    catalogue: AnyCatalogue,
    settings: Settings,
    is_retrieving: bool,
    check_further: Callable[[Request], object] = lambda _: None,
) -> Sequence[Request]:
    """Each request comes with where it was found, which an error then names."""
    if n < 1:
        raise PromptDiffusionError(f"n is {n}; ask for at least 1 text.")
    checked = Spool[Request]()
    for place, given in requests:
        try:
            request = catalogue.resolve(Request.parse(given), allow_unknown=settings.allow_unknown)
            check_further(request)
        except PromptDiffusionError as error:
            raise PromptDiffusionError(f"{place}: {error}" if place else str(error)) from None
        if settings.closeness and not (request.like or is_retrieving):
            raise PromptDiffusionError("closeness is to the text to resemble, but there is none; give one with --like.")
        if settings.guides and (request.edit or not isinstance(catalogue, OpenCatalogue)):
            raise PromptDiffusionError("Guides steer new texts of the default model; leave them out here.")
        if is_retrieving and request.edit:
            raise PromptDiffusionError("An edit follows its own text; leave out --retrieve-from.")
        if is_retrieving and request.like and len(request.examples) == MAX_EXAMPLES:
            raise PromptDiffusionError(f"The retrieved text would be one example too many; give under {MAX_EXAMPLES}.")
        checked.append(request)
        if len(checked) * n > MAX_TEXTS:
            raise PromptDiffusionError(f"A run makes at most {MAX_TEXTS:,} texts; split it into several.")
    return checked
