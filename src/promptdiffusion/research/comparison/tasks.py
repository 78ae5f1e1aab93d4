"""The columns of the tables, as tasks of `evaluate`, with its requests, seeds and judges."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from promptdiffusion.data.ag_news import AGNews
from promptdiffusion.data.imdb import IMDB
from promptdiffusion.research.harness import Suite, Task
from promptdiffusion.research.run import Evaluation
from promptdiffusion.research.samples import Sample
from promptdiffusion.research.tasks import qqp
from promptdiffusion.research.tasks.prose.suite import ProseSuite
from promptdiffusion.research.tasks.prose.tasks import POOL_ALONE
from promptdiffusion.training.paper.recipes import load_recipe

CONTROL = {
    "semantic": "Whole words %",
    "pos": "Tags right %",
    "length": "Within ±2 %",
    "sentiment": "Label right %",
    "topic": "Label right %",
    qqp.TASK: "ROUGE-L",
}
NO_TEXT = "."  # for an empty text, which has no loss and would pass for the most fluent
_PROSE = {IMDB.field: IMDB.name, AGNews.field: AGNews.name}


class ComparedTasks:
    """Judges are loaded once, and only when a task needs them."""

    def __init__(self, evaluation: Evaluation) -> None:
        _ = evaluation.prose_judges  # an unknown role is refused at once
        self._prose = cache(evaluation.prose)
        self._qqp = cache(lambda split: qqp.Paraphrases(evaluation.data_dir, split, evaluation.prose_judges))
        self._e2e = cache(lambda split: evaluation.e2e({"variant_share": load_recipe("e2e").variants}, split))

    def task(self, name: str, outputs: int, split: str = "test") -> Task:
        return self._suite(name, split).task("label" if name in _PROSE else name, outputs)

    def task_of(self, name: str, samples: Sequence[Sample]) -> Task:
        suite = self._suite(name)
        if not isinstance(suite, ProseSuite):
            return suite.task_of(name, samples)
        known = suite.reference.names.with_known_examples
        return suite.task_of(POOL_ALONE, [replace(sample, request=known(sample.request)) for sample in samples])

    def judges(self, name: str) -> list[str]:
        return [line for line in self._suite(name).judges if not line.startswith("Nearness")]

    def _suite(self, name: str, split: str = "test") -> Suite | qqp.Paraphrases:
        if name == qqp.TASK:
            return self._qqp(split)
        return self._prose(_PROSE[name], split) if name in _PROSE else self._e2e(split)
