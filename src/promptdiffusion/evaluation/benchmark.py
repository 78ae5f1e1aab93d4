"""Run the tasks: generate, write the samples, score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from promptdiffusion.data.e2e import E2E, with_full_stop
from promptdiffusion.errors import PromptDiffusionError, closest
from promptdiffusion.evaluation.control import Output
from promptdiffusion.evaluation.judges import Judges
from promptdiffusion.evaluation.latents import bound_terms, round_trip
from promptdiffusion.evaluation.report import TITLES, Report
from promptdiffusion.evaluation.tasks import HUMAN, Task, Tasks, spread
from promptdiffusion.files import write_text
from promptdiffusion.model import Model
from promptdiffusion.output import format_lines
from promptdiffusion.progress import notify, progress
from promptdiffusion.prompts.request import Request, Result
from promptdiffusion.sampling import DiffusionWriter
from promptdiffusion.seeds import derive_seed
from promptdiffusion.settings import Settings

T = TypeVar("T")

OURS, WITHHELD = "promptdiffusion", "prompt-withheld"
BOUND_TEXTS = 32
CHUNK = 32


@dataclass(frozen=True)
class Benchmark:
    tasks: list[str]
    split: str
    outputs: int
    seed: int

    @classmethod
    def choose(cls, tasks: Sequence[str] | None, split: str, outputs: int, seed: int) -> "Benchmark":
        wanted = {task.lower() for task in tasks or TITLES}
        for task in wanted - TITLES.keys():
            raise PromptDiffusionError(f"Unknown task {task!r}; did you mean {closest(task, TITLES, 1)}?")
        if split.lower() not in ("test", "dev"):
            raise PromptDiffusionError(f"Unknown split {split!r}; use test or dev.")
        return cls([task for task in TITLES if task in wanted], split.lower(), outputs, seed)


def run_benchmark(
    benchmark: Benchmark, model: Model, settings: Settings, corpus: E2E, judges: Judges, out: Path
) -> Report:
    model.codec.decoder.merge_adapters()
    source = Tasks(corpus, judges.tagger, benchmark.split, benchmark.outputs)
    # Built first, so that a missing file is found before minutes are spent.
    tasks: dict[str, Task] = {
        name: getattr(source, name.replace("-", "_"))() for name in benchmark.tasks if name != "bound"
    }
    if tasks:
        judges.prepare()
    runtime = model.backbone.runtime
    report = Report(
        split=benchmark.split,
        seed=benchmark.seed,
        judges=judges.description,
        device=f"{runtime.device.type}, {runtime.precision}",
        settings={kind: settings._over(sampling) for kind, sampling in model.config.defaults},
    )
    for name, task in tasks.items():
        seeds = [derive_seed(benchmark.seed, benchmark.split, name, index) for index in range(len(task.requests))]
        systems = _generate(name, task, seeds, model, settings)
        for system, texts in systems.items():
            (out / "samples" / system).mkdir(parents=True, exist_ok=True)
            lines = format_lines(map(Result, texts, seeds, task.requests), "jsonl")
            write_text(out / "samples" / system / f"{name}.jsonl", lines.decode())
        notify(f"Scoring {name}.")
        report.outputs[name], report.scores[name] = len(task.requests), {}
        for system, texts in (systems | task.published | {HUMAN: task.human}).items():
            outputs = list(map(Output, task.requests, texts, judges.tagger.tag(texts)))
            report.scores[name][system] = task.score(system, outputs) | judges.quality(outputs)
    if "bound" in benchmark.tasks:
        notify("Computing the variational bound.")
        rows = [with_full_stop(row) for row in spread(source.unseen, min(BOUND_TEXTS, benchmark.outputs))]
        texts = [row.text for row in rows]
        report.outputs["bound"], report.scores["bound"] = len(rows), {}
        prompted = [Request(attributes=row.stated) for row in rows]
        for system, requests in {OURS: prompted, WITHHELD: [Request()] * len(rows)}.items():
            terms, report.bound_steps[system] = bound_terms(model, texts, requests, benchmark.seed)
            report.scores["bound"][system] = terms
    return report


def _generate(name: str, task: Task, seeds: list[int], model: Model, settings: Settings) -> dict[str, list[str]]:
    if name == "round-trip":
        return {OURS: _in_chunks(name, lambda *chunk: round_trip(model, settings, *chunk), task.human, seeds)}
    return {
        system: _in_chunks(f"{name}, {system}", DiffusionWriter(model, chosen).write, task.requests, seeds)
        for system, chosen in {OURS: settings, WITHHELD: replace(settings, guidance=0.0)}.items()
    }


def _in_chunks(
    title: str,
    write: Callable[[Sequence[T], Sequence[int]], list[str]],
    inputs: Sequence[T],
    seeds: Sequence[int],
) -> list[str]:
    texts: list[str] = []
    with progress(title, len(inputs)) as advance:
        for start in range(0, len(inputs), CHUNK):
            texts += write(inputs[start : start + CHUNK], seeds[start : start + CHUNK])
            advance(len(texts) - start)
    return texts
