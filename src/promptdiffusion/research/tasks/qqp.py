"""Rewording Quora's questions, scored against one reference each, as DiffuSeq is."""

from collections.abc import Sequence
from pathlib import Path

from promptdiffusion.data import qqp
from promptdiffusion.data.corpus import spread
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.metrics.overlap import is_copy, rouge_l
from promptdiffusion.request import Request
from promptdiffusion.research.harness import Task
from promptdiffusion.research.intervals import bootstrap, percentage, perplexity
from promptdiffusion.research.report import HUMAN, Scores
from promptdiffusion.research.samples import Sample, TextNames
from promptdiffusion.research.tasks.prose.judges import Judges

TASK = "paraphrase"


class Paraphrases:
    def __init__(self, data_dir: Path | None, split: str, panel: Judges) -> None:
        self._references, self._panel = dict(qqp.pairs(data_dir, split)), panel
        self._names = TextNames(qqp.NAME, [*self._references])
        self.judges = [
            f"Perplexity: {panel.fluency.name}, not fine-tuned. BERTScore: {panel.bertscore.name}.",
            "The human texts are the questions themselves, left unchanged. `Copied` is of the question.",
        ]

    def task(self, name: str, outputs: int) -> Task:
        return self._task([Request(edit=question) for question in spread([*self._references], outputs)])

    def task_of(self, name: str, samples: Sequence[Sample]) -> Task:
        return self._task([self._names.restore(sample.request, sample.place) for sample in samples])

    def _task(self, requests: list[Request]) -> Task:
        questions, panel = [request.edit or "" for request in requests], self._panel
        if not self._references.keys() >= set(questions):
            raise PromptDiffusionError(
                "A sample rewords no question of this split of QQP; restore its file, or delete it."
            )
        references = [self._references[question] for question in questions]

        def quality(_: str, texts: Sequence[str]) -> Scores:
            copied = percentage([*map(is_copy, texts, questions)])
            return {"Perplexity": perplexity(panel.fluency.losses(texts)), "Copied %": copied}

        return Task(
            name=TASK,
            title="Rewording: QQP",
            requests=requests,
            control=lambda _, texts: {"ROUGE-L": bootstrap(rouge_l(texts, references).tolist()).scaled(100)},
            quality=quality,
            overlap=lambda _, texts: panel.overlap(texts, [[reference] for reference in references]),
            beside={HUMAN: questions},
            shareable=self._names.hide,
        )
