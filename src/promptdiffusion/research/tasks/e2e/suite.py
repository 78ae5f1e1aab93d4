"""The paper's Table 1, and the other measures on restaurant texts."""

from collections.abc import Sequence
from functools import cache, partial

from promptdiffusion.data.corpus import spread
from promptdiffusion.data.e2e import E2E, with_full_stop
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.paper.catalogue import DOMAIN_FIELD
from promptdiffusion.paper.model import PaperModel
from promptdiffusion.progress import notify
from promptdiffusion.request import Request
from promptdiffusion.research.harness import Benchmark, Task, Write, with_control
from promptdiffusion.research.latents import bound_terms, round_trip
from promptdiffusion.research.report import HUMAN, OURS, WITHHELD, Report
from promptdiffusion.research.samples import Sample
from promptdiffusion.research.tasks.e2e.judges import Judges
from promptdiffusion.research.tasks.e2e.tasks import TITLES, Tasks
from promptdiffusion.settings import Settings
from promptdiffusion.storage import AnyModel
from promptdiffusion.writing.forms import writer_for

BOUND_TEXTS = 32
NOTES = [
    "`human` rows are held-out texts, there for fluency and variety. Nobody wrote them to meet these requests, so "
    "their control scores are no measure of people. A missing full stop is added to them, and the split keeps copies "
    "of training text out of the control tasks. Their BLEU is against a record's other references, where it has any.",
    "`prompt-withheld` rows hide the prompt from the denoiser. The decoder still gets the word count.",
]


class E2ESuite:
    name, notes = E2E.name, NOTES
    kinds: Sequence[str] = ("pos", "length", "record", "plain")

    def __init__(self, corpus: E2E, split: str, panel: Judges) -> None:
        self._tasks, self._panel, self.judges = cache(partial(Tasks, corpus, panel, split)), panel, panel.description

    def prepare(self) -> None:
        self._panel.prepare()

    def task(self, name: str, outputs: int) -> Task:
        return getattr(self._tasks(outputs), name.replace("-", "_"))()

    def task_of(self, name: str | None, samples: Sequence[Sample]) -> Task:
        name = name or _task_of(samples[0])
        for sample in samples:
            if _task_of(sample) != name:
                raise PromptDiffusionError(
                    f"{sample.place} is a {_task_of(sample)} request among {name} ones; give each task its own file."
                )
        requests = [sample.request.model_copy(update={"attributes": _facts(sample.request)}) for sample in samples]
        return getattr(self._tasks(0), name.replace("-", "_"))(requests)

    def systems(self, task: Task, model: AnyModel, settings: Settings) -> dict[str, Write]:
        def writing(chosen: Settings) -> Write:
            return lambda requests, seeds: writer_for(model, chosen).write(as_in_the_paper(requests), seeds)

        if task.name != "round-trip":
            return {system: writing(chosen) for system, chosen in with_control(model, settings).items()}
        sources, sampling = iter(task.beside[HUMAN]), settings._over(model.config.defaults.plain)
        return {OURS: lambda _, seeds: round_trip(model, sampling, [next(sources) for _ in seeds], seeds)}

    def add_bound(self, report: Report, model: PaperModel, benchmark: Benchmark) -> None:
        notify("Computing the variational bound.")
        rows = [*map(with_full_stop, spread(self._tasks(0).unseen, min(BOUND_TEXTS, benchmark.outputs)))]
        texts, terms = [row.text for row in rows], {}
        prompted = [Request(attributes=row.stated) for row in rows]
        for system, requests in {OURS: prompted, WITHHELD: [Request()] * len(rows)}.items():
            terms[system], report.bound_steps[system] = bound_terms(model, texts, requests, benchmark.seed)
        report.add("bound", TITLES["bound"], len(rows), terms)


def as_in_the_paper(requests: Sequence[Request]) -> list[Request]:
    """Its attribute tasks leave the other facts to the model."""
    return [request.model_copy(update={"only": bool(request.only)}) for request in requests]


def _facts(request: Request) -> dict[str, str]:
    return {field: value for field, value in request.attributes.items() if field != DOMAIN_FIELD}


def _task_of(sample: Sample) -> str:
    request = sample.request
    if request.pos or request.only:
        return "pos" if request.pos else "records"
    if name := "-".join(["semantic"] * bool(_facts(request)) + ["length"] * bool(request.length)):
        return name
    raise PromptDiffusionError(
        f"{sample.place} has no request that E2E can check; write lines as generate --format jsonl does, "
        "or name another --corpus or a --reference table."
    )
