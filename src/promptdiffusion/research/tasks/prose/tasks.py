"""The requests of each task, and how any system's texts for them are scored."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.metrics.overlap import rouge_l
from promptdiffusion.request import Request
from promptdiffusion.research.harness import Task
from promptdiffusion.research.intervals import Score, bootstrap, percentage
from promptdiffusion.research.report import HUMAN, WITHHELD, Scores
from promptdiffusion.research.tasks.prose.judges import Judges
from promptdiffusion.research.tasks.prose.reference import EXAMPLE, HUMAN_ROW, PARTS, POOL, SOURCE, Reference

TITLES = {
    "label": "From a label and a random example, against a pool of the class",
    "like": "From a label and a text to resemble, against that text",
    "examples": "From three examples and no label",
    "mauve": "From a label alone, with MAUVE for each class",
    "round-trip": "Round trip through the latent",
}
POOL_ALONE = "pool"  # the label task without MAUVE, as the comparison scores it
COPY = "copy-the-example"
FEW_EXAMPLES = 3
POOL_TEXTS = 100  # of each class
FEWEST_FOR_MAUVE = 20


def requests_for(name: str, reference: Reference, outputs: int) -> tuple[list[Request], list[str]]:
    """With their labels. For a round trip, `like` holds the text to encode."""
    labels = reference.labels(outputs * len(reference.held_out) if name == "mauve" else outputs)
    named = [{reference.field: label} for label in labels]
    if name == "examples":
        texts = iter(reference.texts(EXAMPLE, [label for label in labels for _ in range(FEW_EXAMPLES)]))
        return [Request(examples=[next(texts) for _ in range(FEW_EXAMPLES)]) for _ in labels], labels
    if name == "mauve":
        return [Request(attributes=label) for label in named], labels
    key, part = ("examples", EXAMPLE) if name == "label" else ("like", SOURCE)
    pairs = zip(named, reference.texts(part, labels), strict=True)
    return [Request(attributes=label, **{key: text}) for label, text in pairs], labels


class Scorer:
    def __init__(
        self, name: str, requests: list[Request], labels: list[str], reference: Reference, judges: Judges
    ) -> None:
        if name == "mauve" and min(Counter(labels).values()) < FEWEST_FOR_MAUVE:
            raise PromptDiffusionError(
                f"MAUVE needs {FEWEST_FOR_MAUVE} texts of each class; give more, or another --task."
            )
        self._name, self._requests, self._labels = name, requests, labels
        self._reference, self._judges = reference, judges
        self._shown = [(*filter(None, [request.like]), *request.examples) for request in requests]
        self._sources = [request.like or "" for request in requests]
        self._counted = sorted({text: row for row, text in enumerate(self._human())}.values())

    def task(self) -> Task:
        beside, title = {HUMAN: self._human()}, TITLES.get(self._name, "")
        if self._name in ("label", "like") and all(self._shown):
            beside[COPY] = [texts[0] for texts in self._shown]
        elif self._name == "label":
            title = "Against a pool of the class"
        if len(self._counted) < len(self._labels):
            title += (
                f"; only {len(self._counted)} human texts differ, so variety is counted on as many, "
                "and the human row's intervals are too narrow"
            )
        own_measures = getattr(self, "_" + self._name.replace("-", "_"))
        return Task(
            name=self._name,
            title=title,
            requests=self._requests,
            control=self._control,
            quality=self._quality,
            overlap=lambda system, texts: {} if system == WITHHELD else own_measures(texts),
            beside=beside,
            labels=self._labels,
            shareable=self._reference.names.hide,
        )

    def _control(self, _: str, texts: Sequence[str]) -> Scores:
        return {"Label right %": percentage(np.equal(self._reference.judge(texts), self._labels).tolist())}

    def _quality(self, system: str, texts: Sequence[str]) -> Scores:
        # To keep a text is the aim of a round trip, so there only training texts count as copied.
        shown = [()] * len(texts) if self._name == "round-trip" else self._shown
        return self._judges.quality(texts, shown, self._reference, self._counted, are_held_out=system == HUMAN)

    def _pool(self, texts: Sequence[str]) -> Scores:
        pools = {label: self._reference.part(POOL, label)[:POOL_TEXTS] for label in set(self._labels)}
        return self._judges.overlap(texts, [pools[label] for label in self._labels])

    def _human(self) -> list[str]:
        if self._name == "round-trip":
            return self._sources
        # MAUVE needs more texts than a part holds, so it splits a class in two.
        return self._reference.texts(HUMAN_ROW, self._labels, 2 if self._name == "mauve" else len(PARTS))

    def _label(self, texts: Sequence[str]) -> Scores:
        scores, human = self._pool(texts), list(dict.fromkeys(self._reference.texts(SOURCE, self._labels)))
        return scores | ({"MAUVE": self._judges.mauve(texts, human)} if len(human) >= FEWEST_FOR_MAUVE else {})

    def _like(self, texts: Sequence[str]) -> Scores:
        others = self._reference.texts(EXAMPLE, self._labels)
        nearer = {"Nearer its source %": self._judges.nearer(texts, self._sources, others)}
        return nearer | self._judges.overlap(texts, [[source] for source in self._sources])

    def _examples(self, texts: Sequence[str]) -> Scores:
        return {}

    def _mauve(self, texts: Sequence[str]) -> Scores:
        labels, scores = self._labels, {}
        for label in sorted(set(labels)):
            own = [text for text, wanted in zip(texts, labels, strict=True) if wanted == label]
            human = self._reference.part(SOURCE, label, 2)[: len(own)]
            scores[f"MAUVE, {label}"] = self._judges.mauve(own[: len(human)], human)
        return {"MAUVE, mean": Score.exact(float(np.mean([score.value for score in scores.values()])))} | scores

    def _round_trip(self, texts: Sequence[str]) -> Scores:
        return {"ROUGE-L": bootstrap(rouge_l(texts, self._sources).tolist()).scaled(100)}
