"""Labelled corpora that the default model was not trained on, as a user's table to steer by."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from promptdiffusion.controls.control import in_words
from promptdiffusion.data.ag_news import AGNews
from promptdiffusion.data.banking77 import Banking77
from promptdiffusion.data.corpora.material import read_rows, tidy
from promptdiffusion.data.corpus import spread
from promptdiffusion.metrics.classifier import LabelClassifier
from promptdiffusion.request import Request
from promptdiffusion.research.report import OURS
from promptdiffusion.research.tasks.defaults.systems import Systems
from promptdiffusion.settings import Guide, Settings

ROWS_A_LABEL, MOST_ASKED_LABELS = 50, 10
OTHER_SENTIMENT = {"positive": "negative", "negative": "positive"}
# Each with its title, and the prompt that the backbone gets in the place of a guide.
TASKS = {
    "steer-yelp": ("Yelp", "Write a {} review."),
    "steer-news": ("AG News", "Write a news article about {}."),
    "steer-banking": ("Banking77", "Write a customer's question to a bank about: {}"),
}
ARMS: dict[str, Callable[[Guide], Guide]] = {
    OURS: lambda guide: guide,
    "unguided": lambda guide: replace(guide, weight=0),  # rows of any label are shown
    "rows alone": lambda guide: replace(guide, weight=1e-9),  # they have the label, and the gradient is as good as off
    "gradient alone": lambda guide: replace(guide, texts=(), plans=guide.plans[:0]),
}


@dataclass(frozen=True)
class Steered:
    title: str
    table: dict[str, list[str]]  # by label
    labels: list[str]  # one for each text to write
    prompts: list[Request]
    human: list[str]
    judge: LabelClassifier

    @classmethod
    def of(cls, name: str, folder: Path | None, split: str, count: int, judge: LabelClassifier | None) -> "Steered":
        """The table comes from the held-out split. The judge is trained on other rows, and on words, not plans."""
        if judge:
            rows = read_rows(folder, "yelp", split)
            pairs = [(tidy(r.get("source") or r["text"]), r.get("sentiment") or OTHER_SENTIMENT[r["to"]]) for r in rows]
        else:
            corpus = AGNews(folder) if name == "steer-news" else Banking77(folder)
            others = corpus.judge_rows
            judge = LabelClassifier([row.text for row in others], [row.stated[corpus.field] for row in others])
            # Banking77's test split has only 40 rows a label.
            held_out = [*getattr(corpus, split), *(corpus.dev if split == "test" else ())]
            pairs = [(row.text, row.stated[corpus.field]) for row in held_out]
        pools = defaultdict(list)
        for text, label in pairs:
            pools[label].append(text)
        chosen = spread(sorted(pools), min(count, MOST_ASKED_LABELS))
        turns = [(label, turn) for label in chosen for turn in range(count // len(chosen))]
        (title, prompt), labels = TASKS[name], [label for label, _ in turns]
        return cls(
            title,
            {label: texts[:ROWS_A_LABEL] for label, texts in pools.items()},
            labels,
            [Request(prompt=prompt.format(in_words(label))) for label in labels],
            [pools[label][(-1 - turn) % len(pools[label])] for label, turn in turns],
            judge,
        )

    def write(self, systems: Systems, arm: str) -> Iterator[str]:
        pairs = [(text, label) for label, texts in self.table.items() for text in texts]
        classifier = systems.model.fit_classifier(*zip(*pairs, strict=True))
        for number, label in enumerate(dict.fromkeys(self.labels)):
            settings, count = Settings(guides=[ARMS[arm](classifier.towards(label))]), self.labels.count(label)
            results = systems.model.stream(Request(), n=count, seed=systems.seed + number, settings=settings)
            yield from (result.text for result in results)
