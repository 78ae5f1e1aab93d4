"""Run the tasks, or score another system's texts."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from promptdiffusion.data.corpus import spread
from promptdiffusion.data.e2e import E2E, with_full_stop
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.paper.catalogue import DOMAIN_FIELD
from promptdiffusion.paper.model import PaperModel
from promptdiffusion.progress import notify
from promptdiffusion.request import Request
from promptdiffusion.research.evaluation.benchmark import Benchmark, in_chunks, with_control
from promptdiffusion.research.evaluation.e2e.control import Output
from promptdiffusion.research.evaluation.e2e.judges import Judges
from promptdiffusion.research.evaluation.e2e.tasks import TITLES, Task, Tasks
from promptdiffusion.research.evaluation.latents import bound_terms, round_trip
from promptdiffusion.research.evaluation.report import HUMAN, OURS, WITHHELD, Report, Rows
from promptdiffusion.research.evaluation.samples import Sample, write_samples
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


def run_benchmark(
    benchmark: Benchmark, model: AnyModel, settings: Settings, corpus: E2E, judges: Judges, out: Path
) -> Report:
    model.for_generation()
    source = Tasks(corpus, judges.tagger, benchmark.split, benchmark.outputs)
    # Built first, so that a missing file is found before minutes are spent.
    tasks: dict[str, Task] = {
        name: getattr(source, name.replace("-", "_"))() for name in benchmark.tasks if name != "bound"
    }
    if tasks:
        judges.prepare()
    report = benchmark.report(
        corpus.name, judges.description, NOTES, model, settings, ("pos", "length", "record", "plain")
    )
    for name, task in tasks.items():
        seeds = benchmark.seeds(name, len(task.requests))
        systems = _generate(name, task, seeds, model, settings)
        for system, texts in systems.items():
            write_samples(out, system, name, texts, seeds, task.requests)
        notify(f"Scoring {name}.")
        report.add(name, TITLES[name], len(seeds), scored(task, systems, judges))
    if "bound" in benchmark.tasks and isinstance(model, PaperModel):
        notify("Computing the variational bound.")
        rows = [with_full_stop(row) for row in spread(source.unseen, min(BOUND_TEXTS, benchmark.outputs))]
        texts, terms = [row.text for row in rows], {}
        prompted = [Request(attributes=row.stated) for row in rows]
        for system, requests in {OURS: prompted, WITHHELD: [Request()] * len(rows)}.items():
            terms[system], report.bound_steps[system] = bound_terms(model, texts, requests, benchmark.seed)
        report.add("bound", TITLES["bound"], len(rows), terms)
    return report


def score_samples(
    system: str, samples: list[Sample], name: str | None, split: str, corpus: E2E, judges: Judges
) -> Report:
    """The task follows from the requests."""
    name = name or _task_of(samples[0])
    for sample in samples:
        if _task_of(sample) != name:
            raise PromptDiffusionError(
                f"{sample.place} is a {_task_of(sample)} request among {name} ones; give each task its own file."
            )
    requests = [sample.request.model_copy(update={"attributes": _facts(sample.request)}) for sample in samples]
    task = getattr(Tasks(corpus, judges.tagger, split, len(samples)), name.replace("-", "_"))(requests)
    judges.prepare()
    report = Report(title=f"{system} on {corpus.name}", judges=judges.description, notes=NOTES[:1])
    report.add(name, TITLES[name], len(samples), scored(task, {system: [sample.text for sample in samples]}, judges))
    return report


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


def scored(task: Task, systems: Mapping[str, list[str]], judges: Judges) -> Rows:
    rows = {}
    for system, texts in {**systems, **task.published, HUMAN: task.human}.items():
        outputs = list(map(Output, task.requests, texts, judges.tagger.tag(texts)))
        rows[system] = task.score(system, outputs) | judges.quality(outputs)
    return rows


def as_in_the_paper(requests: list[Request]) -> list[Request]:
    """Its attribute tasks leave the other facts to the model."""
    return [request.model_copy(update={"only": bool(request.only)}) for request in requests]


def _generate(name: str, task: Task, seeds: list[int], model: AnyModel, settings: Settings) -> dict[str, list[str]]:
    if name == "round-trip":
        sampling = settings._over(model.config.defaults.plain)
        return {OURS: in_chunks(name, partial(round_trip, model, sampling), task.human, seeds)}
    requests = as_in_the_paper(task.requests)
    return {
        system: in_chunks(f"{name}, {system}", writer_for(model, chosen).write, requests, seeds)
        for system, chosen in with_control(model, settings).items()
    }
