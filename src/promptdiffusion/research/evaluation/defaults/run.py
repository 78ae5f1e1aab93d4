"""Run the tasks and write the report."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from promptdiffusion.data.e2e import E2E
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.files import read_text
from promptdiffusion.metrics.tagger import Tagger
from promptdiffusion.model.outside_models import LanguageModel, SentenceEmbedder, SentimentModel
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.progress import notify
from promptdiffusion.request import Request
from promptdiffusion.research.evaluation.benchmark import Benchmark
from promptdiffusion.research.evaluation.bleu import bleu
from promptdiffusion.research.evaluation.defaults import curves
from promptdiffusion.research.evaluation.defaults.scoring import Quality
from promptdiffusion.research.evaluation.defaults.systems import BACKBONE, UNCHECKED, Systems
from promptdiffusion.research.evaluation.defaults.tasks import Task, Tasks
from promptdiffusion.research.evaluation.e2e import benchmark as e2e
from promptdiffusion.research.evaluation.e2e import tasks as e2e_tasks
from promptdiffusion.research.evaluation.e2e.judges import Judges
from promptdiffusion.research.evaluation.intervals import percentage
from promptdiffusion.research.evaluation.prose.judges import MODELS
from promptdiffusion.research.evaluation.report import HUMAN, OURS, Report, Rows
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


class DefaultsRun:
    def __init__(
        self,
        benchmark: Benchmark,
        model: Path | None,
        data_dir: Path | None,
        out: Path,
        runtime: Runtime,
        judges: Mapping[str, str],
        e2e_judges: tuple[str, str, int],  # the tagger, the teacher and its steps
    ) -> None:
        folder, names = open_model(model), JUDGES | dict(judges)
        if not isinstance(folder, DefaultFolder):
            raise PromptDiffusionError("A model of the paper's form takes no open request; give another --corpus.")
        for role in judges.keys() - JUDGES.keys():
            raise PromptDiffusionError(f"Unknown judge {role!r}; use {', '.join(JUDGES)}.")
        self._benchmark, self._data_dir, self._out, self._runtime = benchmark, data_dir, out, runtime
        self._config, self._names, self._e2e_names = folder.config, names, e2e_judges
        self._systems = Systems(folder, runtime, out / "samples", benchmark.seed)
        self._quality = Quality(folder.config, data_dir, LanguageModel(names["fluency"], runtime))
        meaning, sentiment = SentenceEmbedder(names["similarity"], runtime), SentimentModel(names["sentiment"], runtime)
        self._tasks = Tasks(data_dir, benchmark.split, benchmark.outputs, meaning, sentiment)

    def report(self) -> Report:
        benchmark = self._benchmark
        report = Report(
            title="The default model",
            run=f"Split: {benchmark.split}. Seed: {benchmark.seed}. Each file of samples names its hardware.",
            judges=[f"Of {role}: {self._names[role]}." for role in JUDGES],
            notes=NOTES,
            settings=self._config.defaults.by_kind(),
        )
        for name in benchmark.tasks:
            notify(f"Task {name}.")
            (self._add_unseen if name in UNSEEN else self._add_e2e if name in ON_E2E else self._add_curves)(
                name, report
            )
        return report

    def _texts(self, name: str, requests: Sequence[Request]) -> dict[str, list[str]]:
        texts = {
            OURS: self._systems.ours(f"{name}/default", requests),
            UNCHECKED: self._systems.ours(f"{name}/unchecked", requests, verify=False),
        }
        # The backbone has no way to be told of tags.
        return texts | ({} if name == "pos" else {BACKBONE: self._systems.backbone(f"{name}/backbone", requests)})

    def _add_unseen(self, name: str, report: Report) -> None:
        task: Task = getattr(self._tasks, name)()
        human = {HUMAN: [own[0] for own in task.references]} if task.references else {}
        rows: Rows = {}
        for system, texts in (self._texts(name, task.requests) | human).items():
            references = [own[system == HUMAN :] for own in task.references]
            rows[system] = {"BLEU": bleu(texts, references)} if task.has_bleu else {}
            if name == "prompts" and all(pair in self._labels for pair in _pairs(task, texts)):
                rows[system]["Good, model-labelled %"] = percentage([self._labels[p] for p in _pairs(task, texts)])
            rows[system] |= {title: percentage(judge(texts, range(len(texts)))) for title, judge in task.judges.items()}
            rows[system] |= self._quality.of(texts, task.requests)
        report.add(name, task.title, len(task.requests), rows)

    def _add_e2e(self, name: str, report: Report) -> None:
        corpus, judges = self._e2e
        task = getattr(e2e_tasks.Tasks(corpus, judges.tagger, self._benchmark.split, self._benchmark.outputs), name)()
        requests = e2e.as_in_the_paper(task.requests)
        systems = self._texts(name, requests)
        rows = e2e.scored(task, systems, judges)
        for system, texts in (systems | task.published | {HUMAN: task.human}).items():
            rows[system] |= self._quality.flaws(texts, requests)
        report.judges += [f"On E2E: {line}" for line in judges.description if f"On E2E: {line}" not in report.judges]
        report.add(name, f"E2E: {e2e_tasks.TITLES[name]}", len(requests), rows)

    def _add_curves(self, _: str, report: Report) -> None:
        by_task = {}
        for name, title in CURVES.items():
            task = getattr(self._tasks, name)()
            requests = min(len(task.requests), max(self._benchmark.outputs // 3, 2))  # each has 44 texts written
            by_task[title] = curves.measure(name, task, self._systems, self._quality, requests)
            count = requests * curves.TEXTS_EACH
            report.add(f"curves-{name}", f"Plan or temperature: {title}", count, curves.as_rows(by_task[title]))
        curves.plot(by_task, self._out / "curves.png")

    @cached_property
    def _e2e(self) -> tuple[E2E, Judges]:
        (tagger, teacher, steps), corpus = self._e2e_names, E2E(self._data_dir)
        judges = Judges(corpus, {}, Tagger(tagger), teacher, steps, self._runtime)
        judges.prepare()
        return corpus, judges

    @cached_property
    def _labels(self) -> dict[tuple[str, str], bool]:
        """Whether each text is on its prompt's subject, sensible and no echo, where someone has read it."""
        rows = json.loads(read_text(self._out / LABELS)) if (self._out / LABELS).exists() else []
        return {(row["prompt"], row["text"]): row["good"] for row in rows}


def _pairs(task: Task, texts: Sequence[str]) -> list[tuple[str, str]]:
    return [(request.prompt or "", text) for request, text in zip(task.requests, texts, strict=True)]
