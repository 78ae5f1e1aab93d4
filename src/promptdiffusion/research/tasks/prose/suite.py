"""The paper's Table 2, on one corpus or on the user's table."""

from collections.abc import Sequence

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.paper.model import PaperModel
from promptdiffusion.research.harness import Task, Write, with_control
from promptdiffusion.research.latents import round_trip
from promptdiffusion.research.report import OURS
from promptdiffusion.research.samples import Sample
from promptdiffusion.research.tasks.prose.judges import Judges
from promptdiffusion.research.tasks.prose.reference import Reference
from promptdiffusion.research.tasks.prose.tasks import Scorer, requests_for
from promptdiffusion.settings import Settings
from promptdiffusion.storage import AnyModel
from promptdiffusion.writing.forms import writer_for

PLAN_ALONE, WITH_WORDING = "plan-alone", "plan-and-wording"
NOTES = [
    "`human` rows are held-out texts of the same classes; in a round trip, the texts that went in.",
    "`Copied` is a ROUGE-L of 80 or more with a training text or a text of the prompt.",
    "MAUVE is a mean over three clusterings, and has no interval. It is unsteady below 500 texts a side.",
]


class ProseSuite:
    kinds: Sequence[str] = ("movies", "news", "prose", "like", "examples", "prompt")

    def __init__(self, reference: Reference, panel: Judges) -> None:
        self.name, self.notes, self.reference, self._panel = (
            reference.name,
            [*NOTES, *reference.notes],
            reference,
            panel,
        )

    @property
    def judges(self) -> list[str]:
        return self._panel.describe(self.reference)

    def prepare(self) -> None:
        self._panel.prepare()

    def task(self, name: str, outputs: int) -> Task:
        return Scorer(name, *requests_for(name, self.reference, outputs), self.reference, self._panel).task()

    def task_of(self, name: str | None, samples: Sequence[Sample]) -> Task:
        reference, labels = self.reference, []
        for sample in samples:
            label = sample.label or sample.value_of(reference.field)
            if not label:
                raise PromptDiffusionError(
                    f"{sample.place} does not say which {reference.field} its text should have; give it a label."
                )
            labels.append(reference.spelling(label, sample.place))
        requests = [reference.names.restore(sample.request, sample.place) for sample in samples]
        has_sources = all(request.like for request in requests)
        if name in ("like", "round-trip") and not has_sources:
            raise PromptDiffusionError(f"The {name} task needs the source of each text; give it as its request's like.")
        return Scorer(name or ("like" if has_sources else "label"), requests, labels, reference, self._panel).task()

    def systems(self, task: Task, model: AnyModel, settings: Settings) -> dict[str, Write]:
        def writing(chosen: Settings) -> Write:
            resolve = model.config.catalogue.resolve
            return lambda requests, seeds: writer_for(model, chosen).write([*map(resolve, requests)], seeds)

        def restoring(closeness: float) -> Write:
            usual = settings._over(model.config.defaults.by_kind().get("like", model.config.defaults.plain))
            sampling = usual.model_copy(update={"closeness": closeness})
            return lambda requests, seeds: round_trip(model, sampling, [own.like or "" for own in requests], seeds)

        if task.name == "round-trip":
            return ({WITH_WORDING: restoring(1)} if isinstance(model, PaperModel) else {}) | {PLAN_ALONE: restoring(0)}
        arms = with_control(model, settings) if task.name == "label" else {OURS: settings}
        return {system: writing(chosen) for system, chosen in arms.items()}
