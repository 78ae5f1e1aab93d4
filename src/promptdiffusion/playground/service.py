"""What the page and the API can ask of the model, within the server's limits."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from promptdiffusion.controls import prompt_for
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.paper.prompt import Prompt
from promptdiffusion.paper.steering import shifts
from promptdiffusion.pipeline import PromptDiffusion, RequestLike
from promptdiffusion.request import Request, Result
from promptdiffusion.settings import DEFAULT_CHECKER, Settings
from promptdiffusion.writing.forms import writer_for
from promptdiffusion.writing.writer import Writer

MAX_TEXTS = 16  # a call
ADDED, REMOVED = "added", "removed"


class Service:
    def __init__(self, model: PromptDiffusion, checker: str | None = None) -> None:
        self._checker = checker or DEFAULT_CHECKER
        self._model, self.catalogue = model, model._model.config.catalogue
        self._writer = writer_for(model._model, Settings())

    def generate(self, requests: Sequence[RequestLike], n: int, seed: int | None, *, verify: bool) -> list[Result]:
        """The default form is always checked; `verify` asks the same of the paper's."""
        if not 1 <= len(requests) * n <= MAX_TEXTS:
            raise PromptDiffusionError(f"The playground writes 1 to {MAX_TEXTS} texts a call; ask for that many.")
        settings = Settings(verify=verify or None, checker=self._checker)
        return self._model.generate([*map(self._resolved, requests)], n=n, seed=seed, settings=settings)

    def watch(self, request: RequestLike, seed: int | None) -> list[tuple[float, str]]:
        """It ends on the text that `generate` writes for the same seed."""
        (result,) = self.generate([request], 1, seed, verify=False)
        return [*self._writer.watch(result.request, result.seed), (0.0, result.text)]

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

    def _resolved(self, request: RequestLike) -> Request:
        return self.catalogue.resolve(Request.parse(request))


def _pieces(prompt: Prompt) -> Iterator[str]:
    yield from prompt.clauses
    yield from (f"example: {text}" for text in prompt.examples)
    others = {"like": prompt.like, "tags": " ".join(prompt.tags), "words": prompt.word_count}
    yield from (f"{name}: {value}" for name, value in others.items() if value)


def marked_changes(before: str, after: str) -> list[tuple[str, str | None]]:
    """Runs of words, each kept, added or removed."""
    old, new = (re.findall(r"\s*(?:\w+|\S)", " " + text) for text in (before, after))
    runs: list[tuple[str, str | None]] = []
    for kind, old_start, old_end, start, end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        gone, written = "".join(old[old_start:old_end]), "".join(new[start:end])
        runs += [(written, None)] if kind == "equal" else [(gone, REMOVED), (written, ADDED)]
    return [run for run in runs if run[0]]
