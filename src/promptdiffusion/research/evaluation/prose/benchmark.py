"""Run the tasks of one corpus, or score another system's texts."""

from functools import partial
from pathlib import Path

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.paper.model import PaperModel
from promptdiffusion.progress import notify
from promptdiffusion.research.evaluation.benchmark import Benchmark, in_chunks, with_control
from promptdiffusion.research.evaluation.latents import round_trip
from promptdiffusion.research.evaluation.prose.judges import Judges
from promptdiffusion.research.evaluation.prose.reference import Reference
from promptdiffusion.research.evaluation.prose.tasks import TITLES, Scorer, Task
from promptdiffusion.research.evaluation.report import OURS, Report
from promptdiffusion.research.evaluation.samples import Sample, TextNames, write_samples
from promptdiffusion.settings import Settings
from promptdiffusion.storage import AnyModel
from promptdiffusion.writing.forms import writer_for

PLAN_ALONE, WITH_WORDING = "plan-alone", "plan-and-wording"
KINDS = ("movies", "news", "prose", "like", "examples", "prompt")  # of request, whose settings a report states
NOTES = [
    "`human` rows are held-out texts of the same classes; in a round trip, the texts that went in.",
    "`Copied` is a ROUGE-L of 80 or more with a training text or a text of the prompt.",
    "MAUVE is a mean over three clusterings, and has no interval. It is unsteady below 500 texts a side.",
]


def run_benchmark(
    benchmark: Benchmark, model: AnyModel, settings: Settings, reference: Reference, judges: Judges, out: Path
) -> Report:
    model.for_generation()
    judges.prepare()
    report = benchmark.report(
        reference.name, judges.describe(reference), [*NOTES, *reference.notes], model, settings, KINDS
    )
    names = TextNames(reference)
    for task in [Task.build(name, reference, benchmark.outputs) for name in benchmark.tasks]:
        name, seeds = task.name, benchmark.seeds(task.name, len(task.requests))
        systems = _generate(task, seeds, model, settings)
        for system, texts in systems.items():
            write_samples(out, system, name, texts, seeds, [*map(names.hide, task.requests)], task.labels)
        notify(f"Scoring {name}.")
        scorer = Scorer(task, reference, judges)
        report.add(name, TITLES[name] + scorer.caveat, len(seeds), scorer.rows(systems))
    return report


def score_samples(system: str, samples: list[Sample], name: str | None, reference: Reference, judges: Judges) -> Report:
    names, labels = TextNames(reference), []
    for sample in samples:
        label = sample.label or sample.value_of(reference.field)
        if not label:
            raise PromptDiffusionError(
                f"{sample.place} does not say which {reference.field} its text should have; give it a label."
            )
        labels.append(reference.spelling(label, sample.place))
    requests = [names.restore(sample.request, sample.place) for sample in samples]
    has_sources = all(request.like for request in requests)
    task = Task(name or ("like" if has_sources else "label"), requests, labels)
    if task.name in ("like", "round-trip") and not has_sources:
        raise PromptDiffusionError(
            f"The {task.name} task needs the source of each text; give it as its request's like."
        )
    judges.prepare()
    report = Report(
        title=f"{system} on {reference.name}", judges=judges.describe(reference), notes=[*NOTES, *reference.notes]
    )
    scorer, texts = Scorer(task, reference, judges), [sample.text for sample in samples]
    title = "Against a pool of the class" if task.name == "label" else TITLES[task.name]
    report.add(task.name, title + scorer.caveat, len(samples), scorer.rows({system: texts}))
    return report


def _generate(task: Task, seeds: list[int], model: AnyModel, settings: Settings) -> dict[str, list[str]]:
    if task.name == "round-trip":
        texts = [request.like or "" for request in task.requests]
        sampling = settings._over(model.config.defaults.by_kind().get("like", model.config.defaults.plain))
        ways = ({WITH_WORDING: 1.0} if isinstance(model, PaperModel) else {}) | {PLAN_ALONE: 0.0}
        return {
            way: in_chunks(
                way, partial(round_trip, model, sampling.model_copy(update={"closeness": level})), texts, seeds
            )
            for way, level in ways.items()
        }
    requests = [model.config.catalogue.resolve(request) for request in task.requests]
    systems = with_control(model, settings) if task.name == "label" else {OURS: settings}
    return {
        system: in_chunks(f"{task.name}, {system}", writer_for(model, chosen).write, requests, seeds)
        for system, chosen in systems.items()
    }
