"""The tasks of both tables behind one interface. Their requests, seeds and judges are those of `evaluate`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Protocol

from promptdiffusion.data.ag_news import AGNews
from promptdiffusion.data.e2e import E2E
from promptdiffusion.data.imdb import IMDB
from promptdiffusion.metrics.tagger import Tagger
from promptdiffusion.request import Request
from promptdiffusion.research.evaluation.e2e.control import Output
from promptdiffusion.research.evaluation.e2e.judges import Judges as E2EJudges
from promptdiffusion.research.evaluation.e2e.tasks import Task, Tasks
from promptdiffusion.research.evaluation.intervals import Score, percentage
from promptdiffusion.research.evaluation.prose import tasks as prose
from promptdiffusion.research.evaluation.prose.judges import Judges as ProseJudges
from promptdiffusion.research.evaluation.prose.reference import HUMAN_ROW, Reference, of_corpus
from promptdiffusion.research.evaluation.run import Evaluation
from promptdiffusion.research.evaluation.samples import TextNames
from promptdiffusion.training.paper.recipes import load_recipe

CONTROL = {
    "semantic": "Whole words %",
    "pos": "Tags right %",
    "length": "Within ±2 %",
    "sentiment": "Label right %",
    "topic": "Label right %",
}

Scores = dict[str, Score]


class ComparedTask(Protocol):
    seed_name: str

    def requests(self, outputs: int) -> list[Request]: ...

    def human(self, requests: Sequence[Request]) -> list[str]: ...

    def control(self, requests: Sequence[Request], texts: Sequence[str]) -> Scores: ...

    def scores(self, requests: Sequence[Request], texts: Sequence[str], *, in_full: bool = True) -> Scores:
        """Control, fluency and copying and, in full, the paper's other measures."""

    def shareable(self, request: Request) -> Request:
        """With no text of the corpus in it."""

    def judges(self) -> list[str]: ...


class ComparedTasks:
    """Judges are loaded once, and only when a task needs them."""

    def __init__(self, evaluation: Evaluation) -> None:
        self._evaluation, self._prose = evaluation, ProseJudges(evaluation.runtime, evaluation.judges)
        self._made: dict[tuple[str, str], ComparedTask] = {}

    def __call__(self, task: str, split: str = "test") -> ComparedTask:
        if (task, split) not in self._made:
            self._made[task, split] = self._make(task, split)
        return self._made[task, split]

    def _make(self, task: str, split: str) -> ComparedTask:
        for corpus in (IMDB, AGNews):
            if task == corpus.field:
                reference = of_corpus(corpus(self._evaluation.data_dir), split, self._prose.sentiment)
                return _ProseTask(reference, self._prose)
        return _E2ETask(task, split, *self._e2e)

    @cached_property
    def _e2e(self) -> tuple[E2E, E2EJudges]:
        given, training = self._evaluation, {"variant_share": load_recipe("e2e").variants}
        corpus = E2E(given.data_dir)
        judges = E2EJudges(corpus, training, Tagger(given.tagger), given.teacher, given.teacher_steps, given.runtime)
        return corpus, judges


class _E2ETask:
    def __init__(self, task: str, split: str, corpus: E2E, judges: E2EJudges) -> None:
        self.seed_name, self._judges = task, judges
        self._tasks = cache(partial(Tasks, corpus, judges.tagger, split))

    def requests(self, outputs: int) -> list[Request]:
        return getattr(self._tasks(outputs), self.seed_name)().requests

    def human(self, requests: Sequence[Request]) -> list[str]:
        return self._task(requests).human

    def control(self, requests: Sequence[Request], texts: Sequence[str]) -> Scores:
        return self._task(requests).score("", self._outputs(requests, texts))

    def scores(self, requests: Sequence[Request], texts: Sequence[str], *, in_full: bool = True) -> Scores:
        self._judges.prepare()
        outputs = self._outputs(requests, texts)
        return self._task(requests).score("", outputs) | self._judges.quality(outputs)

    def shareable(self, request: Request) -> Request:
        return request

    def judges(self) -> list[str]:
        return self._judges.description

    def _task(self, requests: Sequence[Request]) -> Task:
        return getattr(self._tasks(0), self.seed_name)(requests)

    def _outputs(self, requests: Sequence[Request], texts: Sequence[str]) -> list[Output]:
        return list(map(Output, requests, texts, self._judges.tagger.tag(texts)))


@dataclass
class _ProseTask:
    reference: Reference
    panel: ProseJudges
    seed_name: str = "label"

    def requests(self, outputs: int) -> list[Request]:
        return prose.Task.build(self.seed_name, self.reference, outputs).requests

    def human(self, requests: Sequence[Request]) -> list[str]:
        return self.reference.texts(HUMAN_ROW, self._labels(requests))

    def control(self, requests: Sequence[Request], texts: Sequence[str]) -> Scores:
        pairs = zip(self.reference.judge(texts), self._labels(requests), strict=True)
        return {"Label right %": percentage([found == wanted for found, wanted in pairs])}

    def scores(self, requests: Sequence[Request], texts: Sequence[str], *, in_full: bool = True) -> Scores:
        texts = [text or "." for text in texts]  # an empty text has no loss, and would pass for the most fluent
        restored = [*map(self._names.with_known_examples, requests)]
        scorer = prose.Scorer(prose.Task(self.seed_name, restored, self._labels(requests)), self.reference, self.panel)
        return scorer.quality("", texts) | (scorer.against_pool(texts) if in_full else {})

    def shareable(self, request: Request) -> Request:
        return self._names.hide(request)

    def judges(self) -> list[str]:
        return [line for line in self.panel.describe(self.reference) if not line.startswith("Nearness")]

    @cached_property
    def _names(self) -> TextNames:
        return TextNames(self.reference)

    def _labels(self, requests: Sequence[Request]) -> list[str]:
        return [self.reference.spelling(r.attributes.get(self.reference.field, ""), "A sample") for r in requests]
