"""The one way that texts are sampled and scored. `evaluate`, `ablate` and `reproduce` all go through it."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from promptdiffusion.errors import PromptDiffusionError, closest
from promptdiffusion.model.config import ModelConfig
from promptdiffusion.paper.catalogue import DOMAIN_FIELD
from promptdiffusion.paper.model import PaperConfig, PaperModel
from promptdiffusion.progress import notify, progress
from promptdiffusion.request import Request
from promptdiffusion.research.report import OURS, WITHHELD, Report, Scores
from promptdiffusion.research.samples import Sample, write_samples
from promptdiffusion.seeds import derive_seed
from promptdiffusion.settings import Settings
from promptdiffusion.storage import AnyModel

CHUNK = 128  # texts at a time: faster than generate's default, for more memory

Write = Callable[[Sequence[Request], Sequence[int]], list[str]]
Measure = Callable[[str, Sequence[str]], Scores]  # given a system's name, and its text for each request
Texts = Mapping[str, Sequence[str]]  # by system


@dataclass(frozen=True, kw_only=True)
class Task:
    name: str
    title: str
    requests: list[Request]
    control: Measure  # whether the texts do what was asked
    quality: Measure  # fluency, variety and copying, without which a control score says nothing
    overlap: Measure = lambda system, texts: {}  # with reference texts; slow, so tuning leaves it out
    beside: Texts  # the rows that no model here writes: human text, published outputs, plain copies
    labels: Sequence[str] = ()  # that each text is judged by
    shareable: Callable[[Request], Request] = lambda request: request  # without the corpus's texts

    def scores(self, system: str, texts: Sequence[str]) -> Scores:
        return self.control(system, texts) | self.quality(system, texts) | self.overlap(system, texts)


class Suite(Protocol):
    """The tasks on one corpus, and their judges."""

    name: str
    kinds: Sequence[str]  # of request, whose settings a report states

    @property
    def notes(self) -> list[str]: ...

    @property
    def judges(self) -> list[str]: ...

    def prepare(self) -> None:
        """Load the judges, so that a missing one is found before minutes are spent on writing."""

    def task(self, name: str, outputs: int) -> Task: ...

    def task_of(self, name: str | None, samples: Sequence[Sample]) -> Task:
        """With the requests of texts that are already written. With no name, the task follows from those."""

    def systems(self, task: Task, model: AnyModel, settings: Settings) -> dict[str, Write]: ...


@dataclass(frozen=True)
class Benchmark:
    tasks: list[str]
    split: str
    outputs: int
    seed: int

    @classmethod
    def choose(
        cls, tasks: Sequence[str] | None, known: Collection[str], split: str, outputs: int, seed: int
    ) -> "Benchmark":
        wanted = {task.lower() for task in tasks or known}
        check_tasks(wanted, known)
        check_split(split.lower())
        return cls([task for task in known if task in wanted], split.lower(), outputs, seed)

    def seeds(self, task: str, count: int) -> list[int]:
        return [derive_seed(self.seed, self.split, task, index) for index in range(count)]

    def sample(self, task: Task, system: str, write: Write, out: Path, file: str | None = None) -> list[str]:
        """The system's texts, which are also saved under `out`."""
        seeds, texts = self.seeds(task.name, len(task.requests)), list[str]()
        with progress(f"{file or task.name}, {system}", len(seeds)) as advance:
            for start in range(0, len(seeds), CHUNK):
                texts += write(task.requests[start : start + CHUNK], seeds[start : start + CHUNK])
                advance(len(texts) - start)
        write_samples(out, system, file or task.name, texts, seeds, [*map(task.shareable, task.requests)], task.labels)
        return texts

    def report(
        self, title: str, judges: list[str], notes: list[str], model: AnyModel, settings: Settings, kinds: Sequence[str]
    ) -> Report:
        runtime, defaults = model.backbone.runtime, model.config.defaults.by_kind()
        return Report(
            title=title,
            run=f"Split: {self.split}. Seed: {self.seed}. Device: {runtime.device.type}, {runtime.precision}. "
            "Checking is off, as in the paper: each text is a first draft.",
            judges=judges,
            notes=notes,
            settings={kind: settings._over(defaults[kind]) for kind in kinds if kind in defaults},
        )


def measure(report: Report, tasks: Iterable[Task], texts_of: Callable[[Task], Texts]) -> Report:
    """Add a table for each task, with a row for each system."""
    for task in tasks:
        everyone = {**texts_of(task), **task.beside}
        notify(f"Scoring {task.name}.")
        rows = {system: task.scores(system, texts) for system, texts in everyone.items()}
        report.add(task.name, task.title, len(task.requests), rows)
    return report


def check_tasks(tasks: Collection[str], known: Collection[str]) -> None:
    for task in {task.lower() for task in tasks} - set(known):
        raise PromptDiffusionError(
            f"Unknown task {task!r} for this corpus; did you mean {closest(task, known, 1)}? "
            f"Its tasks are {', '.join(known)}."
        )


def check_split(split: str) -> None:
    if split not in ("test", "dev"):
        raise PromptDiffusionError(f"Unknown split {split!r}; use test or dev.")


def require_domain(config: PaperConfig | ModelConfig, corpus: str, domain: str) -> None:
    if domain not in (
        config.classes.get(DOMAIN_FIELD, ()) if isinstance(config, ModelConfig) else config.catalogue.domains
    ):
        raise PromptDiffusionError(f"This model was not trained on {corpus}; give another --model or --corpus.")


def withheld(settings: Settings) -> Settings:
    return replace(settings, guidance=0.0, closeness=0.0)


def with_control(model: AnyModel, settings: Settings) -> dict[str, Settings]:
    """Only in the paper's form does the prompt reach the text through the denoiser alone."""
    return {OURS: settings} | ({WITHHELD: withheld(settings)} if isinstance(model, PaperModel) else {})
