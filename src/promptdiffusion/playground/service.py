"""What the page and the API can ask of the model, within the server's limits."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from torch import Tensor

from promptdiffusion.controls import prompt_for
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.paper.prompt import Prompt
from promptdiffusion.paper.steering import shifts
from promptdiffusion.pipeline import PromptDiffusion, RequestLike
from promptdiffusion.playground.growing import Augment
from promptdiffusion.playground.plan_map import PlanMap
from promptdiffusion.request import Request, Result
from promptdiffusion.settings import DEFAULT_CHECKER, Settings
from promptdiffusion.writing.forms import writer_for
from promptdiffusion.writing.writer import Writer

MAX_TEXTS = 16  # a call


class Step(NamedTuple):
    noise: float  # its share in the plan
    text: str
    plan: Tensor


class Service:
    def __init__(self, model: PromptDiffusion, augment: Augment, checker: str | None = None) -> None:
        self._checker, self.augment = checker or DEFAULT_CHECKER, augment
        self._model, self.catalogue = model, model._model.config.catalogue
        self._writer = writer_for(model._model, Settings())

    def generate(
        self, requests: Sequence[RequestLike], n: int, seed: int | None, *, verify: bool, unique: bool = False
    ) -> list[Result]:
        """The default form is always checked; `verify` asks the same of the paper's."""
        if not 1 <= len(requests) * n <= MAX_TEXTS:
            raise PromptDiffusionError(f"The playground writes 1 to {MAX_TEXTS} texts at a time; ask for that many.")
        settings = Settings(verify=verify or None, unique=unique, checker=self._checker)
        return self._model.generate([*map(self._resolved, requests)], n=n, seed=seed, settings=settings)

    def watch(self, request: RequestLike, seed: int | None) -> list[Step]:
        """It ends on the text that `generate` writes for the same seed."""
        (result,) = self.generate([request], 1, seed, verify=False)
        if isinstance(self._writer, Writer):
            steps = [Step(*step) for step in self._writer.watch(result.request, result.seed)]
        else:  # the paper's latent is more than a plan, so each step goes by the plan of its text
            steps = [self._step(*step) for step in self._writer.watch(result.request, result.seed)]
        return [*steps, self._step(0.0, result.text)]

    @cached_property
    def plan_map(self) -> PlanMap:
        return PlanMap(self._model.encode)

    def prompt(self, request: RequestLike) -> str:
        """What the encoder reads. For the paper's form: a piece a line, then what acts on the text in other ways."""
        if isinstance(self._writer, Writer):
            return prompt_for(self._writer.brief(self._resolved(request), 0))
        _, order = self._writer.prepare(self._resolved(request), 0)
        pieces = [*_pieces(Prompt.of(order.request)), "<mask>"]
        for towards, away, amount in shifts(order.request):
            gained, lost = ({*_pieces(one)} - {*_pieces(other)} for one, other in ((towards, away), (away, towards)))
            moves = [f"towards {', '.join(sorted(gained))}"] * bool(gained) + [f"away from {p}" for p in sorted(lost)]
            pieces.append(f"(steered by {amount:g}: {'; '.join(moves)})")
        pieces += [f"({word} stands for {order.names.restored(word)})" for word in order.names.words]
        return "\n".join([*pieces, *(f"(the decoder must write: {phrase})" for phrase in order.request.keep)])

    def _step(self, noise: float, text: str) -> Step:
        return Step(noise, text, self._writer.encode([text])[0])

    def _resolved(self, request: RequestLike) -> Request:
        return self.catalogue.resolve(Request.parse(request))


def _pieces(prompt: Prompt) -> Iterator[str]:
    yield from prompt.clauses
    yield from (f"example: {text}" for text in prompt.examples)
    others = {"like": prompt.like, "tags": " ".join(prompt.tags), "words": prompt.word_count}
    yield from (f"{name}: {value}" for name, value in others.items() if value)
