"""The requests of each task, and how any system's texts for them are scored."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.metrics.overlap import rouge_l
from promptdiffusion.request import Request
from promptdiffusion.research.evaluation.intervals import Score, bootstrap
from promptdiffusion.research.evaluation.prose.judges import Judges
from promptdiffusion.research.evaluation.prose.reference import EXAMPLE, HUMAN_ROW, PARTS, POOL, SOURCE, Reference
from promptdiffusion.research.evaluation.report import HUMAN, WITHHELD, Rows

TITLES = {
    "label": "From a label and a random example, against a pool of the class",
    "like": "From a label and a text to resemble, against that text",
    "examples": "From three examples and no label",
    "mauve": "From a label alone, with MAUVE for each class",
    "round-trip": "Round trip through the latent",
}
COPY = "copy-the-example"
FEW_EXAMPLES = 3
POOL_TEXTS = 100  # of each class
FEWEST_FOR_MAUVE = 20


@dataclass(frozen=True)
class Task:
    name: str
    requests: list[Request]  # for a round trip, `like` holds the text to encode
    labels: list[str]

    @classmethod
    def build(cls, name: str, reference: Reference, outputs: int) -> "Task":
        labels = reference.labels(outputs * len(reference.held_out) if name == "mauve" else outputs)
        named = [{reference.field: label} for label in labels]
        if name == "examples":
            texts = iter(reference.texts(EXAMPLE, [label for label in labels for _ in range(FEW_EXAMPLES)]))
            requests = [Request(examples=[next(texts) for _ in range(FEW_EXAMPLES)]) for _ in labels]
        elif name == "mauve":
            requests = [Request(attributes=label) for label in named]
        else:
            key, part = ("examples", EXAMPLE) if name == "label" else ("like", SOURCE)
            pairs = zip(named, reference.texts(part, labels), strict=True)
            requests = [Request(attributes=label, **{key: text}) for label, text in pairs]
        return cls(name, requests, labels)

    def __post_init__(self) -> None:
        if self.name == "mauve" and min(Counter(self.labels).values()) < FEWEST_FOR_MAUVE:
            raise PromptDiffusionError(
                f"MAUVE needs {FEWEST_FOR_MAUVE} texts of each class; give more, or another --task."
            )


class Scorer:
    def __init__(self, task: Task, reference: Reference, judges: Judges) -> None:
        self._task, self._reference, self._judges = task, reference, judges
        self._shown = [(*filter(None, [request.like]), *request.examples) for request in task.requests]
        self._sources = [request.like or "" for request in task.requests]
        self._counted = sorted({text: row for row, text in enumerate(self._human())}.values())

    @property
    def caveat(self) -> str:
        if len(self._counted) == len(self._task.labels):
            return ""
        return (
            f"; only {len(self._counted)} human texts differ, so variety is counted on as many, "
            "and the human row's intervals are too narrow"
        )

    def rows(self, systems: Mapping[str, Sequence[str]]) -> Rows:
        """Each system's scores, then those of human text and of copying the prompt."""
        name, everyone = self._task.name, dict(systems) | {HUMAN: self._human()}
        if name in ("label", "like") and all(self._shown):
            everyone[COPY] = [texts[0] for texts in self._shown]
        own_measures = getattr(self, "_" + name.replace("-", "_"))
        return {
            system: self.quality(system, texts) | ({} if system == WITHHELD else own_measures(texts))
            for system, texts in everyone.items()
        }

    def quality(self, system: str, texts: Sequence[str]) -> dict[str, Score]:
        # To keep a text is the aim of a round trip, so there only training texts count as copied.
        shown = [()] * len(texts) if self._task.name == "round-trip" else self._shown
        return self._judges.quality(
            texts, self._task.labels, shown, self._reference, are_held_out=system == HUMAN, counted=self._counted
        )

    def against_pool(self, texts: Sequence[str]) -> dict[str, Score]:
        labels = self._task.labels
        pools = {label: self._reference.part(POOL, label)[:POOL_TEXTS] for label in set(labels)}
        return self._judges.overlap(texts, [pools[label] for label in labels])

    def _human(self) -> list[str]:
        if self._task.name == "round-trip":
            return self._sources
        # MAUVE needs more texts than a part holds, so it splits a class in two.
        return self._reference.texts(HUMAN_ROW, self._task.labels, 2 if self._task.name == "mauve" else len(PARTS))

    def _label(self, texts: Sequence[str]) -> dict[str, Score]:
        scores, human = self.against_pool(texts), list(dict.fromkeys(self._reference.texts(SOURCE, self._task.labels)))
        return scores | ({"MAUVE": self._judges.mauve(texts, human)} if len(human) >= FEWEST_FOR_MAUVE else {})

    def _like(self, texts: Sequence[str]) -> dict[str, Score]:
        others = self._reference.texts(EXAMPLE, self._task.labels)
        nearer = {"Nearer its source %": self._judges.nearer(texts, self._sources, others)}
        return nearer | self._judges.overlap(texts, [[source] for source in self._sources])

    def _examples(self, texts: Sequence[str]) -> dict[str, Score]:
        return {}

    def _mauve(self, texts: Sequence[str]) -> dict[str, Score]:
        labels, scores = self._task.labels, {}
        for label in sorted(set(labels)):
            own = [text for text, wanted in zip(texts, labels, strict=True) if wanted == label]
            human = self._reference.part(SOURCE, label, 2)[: len(own)]
            scores[f"MAUVE, {label}"] = self._judges.mauve(own[: len(human)], human)
        return {"MAUVE, mean": Score.exact(float(np.mean([score.value for score in scores.values()])))} | scores

    def _round_trip(self, texts: Sequence[str]) -> dict[str, Score]:
        return {"ROUGE-L": bootstrap(rouge_l(texts, self._sources).tolist()).scaled(100)}
