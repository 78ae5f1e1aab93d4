"""The default model's tasks, with its texts kept from run to run."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.files import read_text
from promptdiffusion.model.outside_models import LanguageModel, SentenceEmbedder, TextClassifier
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.research.bleu import bleu
from promptdiffusion.research.harness import Benchmark, Task, Texts, measure
from promptdiffusion.research.intervals import percentage
from promptdiffusion.research.report import HUMAN, OURS, Report, Scores
from promptdiffusion.research.tasks.defaults import curves
from promptdiffusion.research.tasks.defaults.scoring import Quality
from promptdiffusion.research.tasks.defaults.systems import BACKBONE, UNCHECKED, Systems
from promptdiffusion.research.tasks.defaults.tasks import OpenTask, Tasks
from promptdiffusion.research.tasks.e2e.suite import E2ESuite, as_in_the_paper
from promptdiffusion.research.tasks.prose.judges import MODELS, chosen_judges
from promptdiffusion.storage import DefaultFolder, open_model

UNSEEN = ("webnlg", "sgd", "banking77", "prompts", "sentiment", "topic")
ON_E2E = ("records", "semantic", "pos", "length")
CURVES = {"webnlg": "Records (WebNLG)", "banking77": "Examples (Banking77)", "prompts": "Plain prompts"}
TASKS = (*UNSEEN, *ON_E2E, "curves")
JUDGES = {
    "fluency": MODELS["fluency"],
    "sentiment": MODELS["sentiment"],
    "similarity": "sentence-transformers/all-mpnet-base-v2",  # not the model that makes the plans
}
LABELS = "prompt-labels.json"
NOTES = [
    f"`{OURS}` has the default settings. `{UNCHECKED}` is one draft of each request. A request with no text is wrong.",
    "`human` rows are the corpora's own texts, and their BLEU is against a record's other references.",
    "`Copied` is a ROUGE-L of 80 or more with a training text.",
    "`Repeats` is a trigram or a value said twice, or a doubled word.",
    "Names, numbers and repeats are judged by the rules that the model's own checking uses. Those rules mark a human's "
    "rewording of a value wrong, and miss a value in the wrong role.",
    "`Ratio` is a plan's variety over that of the most varied temperature that is as right and as fluent.",
]


class DefaultsSuite:
    def __init__(
        self,
        benchmark: Benchmark,
        model: Path | None,
        data_dir: Path | None,
        out: Path,
        runtime: Runtime,
        judges: Mapping[str, str],
    ) -> None:
        folder, names = open_default(model), chosen_judges(JUDGES, judges)
        self._benchmark, self._out = benchmark, out
        self._config, self._names = folder.config, names
        self._systems = Systems(folder, runtime, out / "samples", benchmark.seed)
        self._quality = Quality(folder.config, data_dir, LanguageModel(names["fluency"], runtime))
        meaning, sentiment = SentenceEmbedder(names["similarity"], runtime), TextClassifier(names["sentiment"], runtime)
        self._tasks = Tasks(data_dir, benchmark.split, benchmark.outputs, meaning, sentiment)

    def report(self, e2e: Callable[[], E2ESuite]) -> Report:
        benchmark = self._benchmark
        report = Report(
            title="The default model",
            run=f"Split: {benchmark.split}. Seed: {benchmark.seed}. Each file of samples names its hardware.",
            judges=[f"Of {role}: {name}." for role, name in self._names.items()],
            notes=NOTES,
            settings=self._config.defaults.by_kind(),
        )
        tasks = [self._unseen(name) for name in benchmark.tasks if name in UNSEEN]
        if on_e2e := [name for name in benchmark.tasks if name in ON_E2E]:
            suite = e2e()
            tasks += [self._checked(suite.task(name, benchmark.outputs)) for name in on_e2e]
            report.judges += [f"On E2E: {line}" for line in suite.judges]
        measure(report, tasks, self._texts)
        if "curves" in benchmark.tasks:
            self._add_curves(report)
        return report

    def _texts(self, task: Task) -> Texts:
        name, requests = task.name, task.requests
        texts = {
            OURS: self._systems.ours(f"{name}/default", requests),
            UNCHECKED: self._systems.ours(f"{name}/unchecked", requests, verify=False),
        }
        # The backbone has no way to be told of tags.
        return texts | ({} if name == "pos" else {BACKBONE: self._systems.backbone(f"{name}/backbone", requests)})

    def _unseen(self, name: str) -> Task:
        task: OpenTask = getattr(self._tasks, name)()

        def control(system: str, texts: Sequence[str]) -> Scores:
            references = [own[system == HUMAN :] for own in task.references]
            scores = {"BLEU": bleu(texts, references)} if task.has_bleu else {}
            if name == "prompts" and all(pair in self._labels for pair in _pairs(task, texts)):
                scores["Good, model-labelled %"] = percentage([self._labels[p] for p in _pairs(task, texts)])
            return scores | {title: percentage(judge(texts, range(len(texts)))) for title, judge in task.judges.items()}

        return Task(
            name=name,
            title=task.title,
            requests=task.requests,
            control=control,
            quality=lambda _, texts: self._quality.of(texts, task.requests),
            beside={HUMAN: [own[0] for own in task.references]} if task.references else {},
        )

    def _checked(self, task: Task) -> Task:
        """One of the paper's tasks, with the flaws that checking should remove."""
        requests = as_in_the_paper(task.requests)
        return replace(
            task,
            title=f"E2E: {task.title}",
            requests=requests,
            quality=lambda system, texts: task.quality(system, texts) | self._quality.flaws(texts, requests),
        )

    def _add_curves(self, report: Report) -> None:
        by_task = {}
        for name, title in CURVES.items():
            task = getattr(self._tasks, name)()
            requests = min(len(task.requests), max(self._benchmark.outputs // 3, 2))  # each has 44 texts written
            by_task[title] = curves.measure(name, task, self._systems, self._quality, requests)
            count = requests * curves.TEXTS_EACH
            report.add(f"curves-{name}", f"Plan or temperature: {title}", count, curves.as_rows(by_task[title]))
        curves.plot(by_task, self._out / "curves.png")

    @cached_property
    def _labels(self) -> dict[tuple[str, str], bool]:
        """Whether each text is on its prompt's subject, sensible and no echo, where someone has read it."""
        rows = json.loads(read_text(self._out / LABELS)) if (self._out / LABELS).exists() else []
        return {(row["prompt"], row["text"]): row["good"] for row in rows}


def _pairs(task: OpenTask, texts: Sequence[str]) -> list[tuple[str, str]]:
    return [(request.prompt or "", text) for request, text in zip(task.requests, texts, strict=True)]


def open_default(model: Path | None) -> DefaultFolder:
    if not isinstance(folder := open_model(model), DefaultFolder):
        raise PromptDiffusionError("A model of the paper's form takes no open request; give another --corpus.")
    return folder
