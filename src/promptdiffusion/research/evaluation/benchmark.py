"""What the benchmarks of all corpora share."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from promptdiffusion.errors import PromptDiffusionError, closest
from promptdiffusion.model.config import ModelConfig
from promptdiffusion.paper.catalogue import DOMAIN_FIELD
from promptdiffusion.paper.model import PaperConfig, PaperModel
from promptdiffusion.progress import progress
from promptdiffusion.research.evaluation.report import OURS, WITHHELD, Report
from promptdiffusion.seeds import derive_seed
from promptdiffusion.settings import Settings
from promptdiffusion.storage import AnyModel

T = TypeVar("T")

CHUNK = 128  # texts at a time: faster than generate's default, for more memory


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

    def report(
        self,
        corpus: str,
        judges: list[str],
        notes: list[str],
        model: AnyModel,
        settings: Settings,
        kinds: Sequence[str],
    ) -> Report:
        runtime, defaults = model.backbone.runtime, model.config.defaults.by_kind()
        return Report(
            title=f"Benchmark on {corpus}",
            run=f"Split: {self.split}. Seed: {self.seed}. Device: {runtime.device.type}, {runtime.precision}. "
            "Checking is off, as in the paper: each text is a first draft.",
            judges=judges,
            notes=notes,
            settings={kind: settings._over(defaults[kind]) for kind in kinds if kind in defaults},
        )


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


def in_chunks(
    title: str, write: Callable[[Sequence[T], Sequence[int]], list[str]], inputs: Sequence[T], seeds: Sequence[int]
) -> list[str]:
    texts: list[str] = []
    with progress(title, len(inputs)) as advance:
        for start in range(0, len(inputs), CHUNK):
            texts += write(inputs[start : start + CHUNK], seeds[start : start + CHUNK])
            advance(len(texts) - start)
    return texts
