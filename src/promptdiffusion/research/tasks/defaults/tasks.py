"""Each task's requests, the human texts that stand beside a system's, and what makes a text right."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from random import Random

from sklearn.linear_model import LogisticRegression

from promptdiffusion.controls import facts, instruction
from promptdiffusion.controls.control import Brief, in_words
from promptdiffusion.data.ag_news import AGNews
from promptdiffusion.data.banking77 import Banking77
from promptdiffusion.data.corpora.material import read_rows
from promptdiffusion.data.corpora.sgd import facts_of
from promptdiffusion.data.corpus import spread
from promptdiffusion.data.imdb import IMDB
from promptdiffusion.files import read_text
from promptdiffusion.metrics.claims import as_truth
from promptdiffusion.metrics.classifier import LabelClassifier
from promptdiffusion.metrics.overlap import is_copy
from promptdiffusion.model.outside_models import SentenceEmbedder, TextClassifier
from promptdiffusion.request import Request
from promptdiffusion.research.tasks.prose.reference import HUMAN_ROW, of_corpus

SHOWN_EXAMPLES = 5

Judge = Callable[[Sequence[str], Sequence[int]], list[bool]]  # given texts, and the number of each one's request


@dataclass(frozen=True)
class OpenTask:
    title: str
    requests: list[Request]
    judges: dict[str, Judge]  # by measure; the first is the task's own
    references: list[list[str]] = field(default_factory=list)  # the first of each is the human row
    has_bleu: bool = False


class Tasks:
    def __init__(
        self, data_dir: Path | None, split: str, outputs: int, meaning: SentenceEmbedder, sentiment: TextClassifier
    ) -> None:
        self._folder, self._split, self._outputs = data_dir, split, outputs
        self._meaning, self._sentiment = meaning, sentiment

    def webnlg(self) -> OpenTask:
        """No WebNLG row is trained on, so every category of the development split is unseen too."""
        rows = [row for row in read_rows(self._folder, "webnlg", self._split) if row.get("unseen", True)]
        rows = spread(rows, 2 * self._outputs)
        requests = [Request(attributes=record_of(row["triples"])) for row in rows]
        return OpenTask("WebNLG, unseen categories", requests, _exact(requests), [row["texts"] for row in rows], True)

    def sgd(self) -> OpenTask:
        seen = {turn["service"] for turn in read_rows(self._folder, "sgd", "train")}
        turns = [
            turn
            for turn in read_rows(self._folder, "sgd", self._split)
            if turn["service"] not in seen and all(act["act"] in ("INFORM", "OFFER", "CONFIRM") for act in turn["acts"])
        ]
        turns = spread(turns, self._outputs)
        requests = [Request(attributes=facts_of(turn)) for turn in turns]
        return OpenTask("SGD, unseen services", requests, _exact(requests), [[turn["text"]] for turn in turns])

    def banking77(self) -> OpenTask:
        corpus, pools, rng = Banking77(self._folder), defaultdict(list), Random(0)
        for row in getattr(corpus, self._split):
            pools[row.stated[corpus.field]].append(row.text)
        usable = sorted(label for label, texts in pools.items() if len(texts) > SHOWN_EXAMPLES)
        labels = spread(usable, self._outputs) * max(self._outputs // len(usable), 1)
        drawn = [rng.sample(pools[label], SHOWN_EXAMPLES + 1) for label in labels]

        def judge(predict: Callable[[Sequence[str]], list[str]]) -> Judge:
            return lambda texts, numbers: [
                bool(text) and found == labels[number] and not any(is_copy(text, own) for own in drawn[number][1:])
                for text, found, number in zip(texts, predict(texts), numbers, strict=True)
            ]

        judges = {
            "Right and new %": judge(lambda texts: self._by_meaning.predict(self._meaning.embed(texts).numpy())),
            "The same, by TF-IDF %": judge(lambda texts: self._by_words.predict(texts)),
        }
        requests = [Request(examples=own[1:]) for own in drawn]
        return OpenTask("Banking77, from five examples", requests, judges, [own[:1] for own in drawn])

    def prompts(self) -> OpenTask:
        prompts = spread(read_text(Path(__file__).with_name(f"prompts-{self._split}.txt")).splitlines(), self._outputs)
        briefs = [Brief.of(Request(prompt=prompt), {}) for prompt in prompts]

        def on_subject(texts: Sequence[str], numbers: Sequence[int]) -> list[bool]:
            nearest = (self._meaning.embed(texts) @ self._meaning.embed(prompts).T).argmax(1).tolist()
            return [
                bool(text) and found == number and not any(instruction.faults(text, briefs[number]))
                for text, found, number in zip(texts, nearest, numbers, strict=True)
            ]

        return OpenTask(
            "Plain prompts", [brief.request for brief in briefs], {"Nearest its prompt, no echo %": on_subject}
        )

    def sentiment(self) -> OpenTask:
        return self._labelled("Sentiment of a film review, from the label alone", IMDB(self._folder))

    def topic(self) -> OpenTask:
        return self._labelled("Topic of a news item, from the label alone", AGNews(self._folder))

    def _labelled(self, title: str, corpus: IMDB | AGNews) -> OpenTask:
        reference = of_corpus(corpus, self._split, self._sentiment)
        labels = reference.labels(self._outputs)

        def judge(texts: Sequence[str], numbers: Sequence[int]) -> list[bool]:
            judged = zip(texts, reference.judge(texts), numbers, strict=True)
            return [bool(text) and found == labels[number] for text, found, number in judged]

        requests = [Request(attributes={"domain": corpus.domain, corpus.field: label}) for label in labels]
        return OpenTask(
            title, requests, {"Label right %": judge}, [[text] for text in reference.texts(HUMAN_ROW, labels)]
        )

    @cached_property
    def _by_meaning(self) -> LogisticRegression:
        texts, labels = self._banking_rows()
        return LogisticRegression(C=30, max_iter=300).fit(self._meaning.embed(texts).numpy(), labels)

    @cached_property
    def _by_words(self) -> LabelClassifier:
        return LabelClassifier(*self._banking_rows())

    def _banking_rows(self) -> tuple[list[str], list[str]]:
        corpus = Banking77(self._folder)
        return [row.text for row in corpus.judge_rows], [row.stated[corpus.field] for row in corpus.judge_rows]


def record_of(triples: Sequence[Sequence[str]]) -> dict[str, str]:
    """Triples as one row of a table. A fact about a linked thing gets a joined name, such as `director birth place`."""
    clean = [(_value(subject), in_words(link), _value(thing)) for subject, link, thing in triples]
    things = {thing for _, _, thing in clean}
    root = next((subject for subject, _, _ in clean if subject not in things), clean[0][0])
    paths, values = {root: ""}, defaultdict(list, name=[root])
    while clean:
        subject, link, thing = triple = next((own for own in clean if own[0] in paths), clean[0])
        clean.remove(triple)
        values[f"{paths.get(subject, subject)} {link}".strip()].append(thing)
        paths.setdefault(thing, link)
    return {name: " and ".join(own)[:200] for name, own in values.items()}


def _value(entity: str) -> str:
    """Without the underscores, the quotes and the bracket that tells DBpedia's pages of one name apart."""
    return entity.split("_(")[0].replace("_", " ").replace('"', "").strip()


def _exact(requests: Sequence[Request]) -> dict[str, Judge]:
    """The product's own rules, but for those on a yes or a no, which is neither a name nor a number."""
    briefs = [Brief(request, {}, request.attributes) for request in requests]

    def is_exact(text: str, brief: Brief) -> bool:
        truths = {f"{name}={value}" for name, value in brief.facts.items() if as_truth(value) is not None}
        return bool(text) and not any(f.is_miss and f.description not in truths for f in facts.faults(text, brief))

    return {"Every name and number, and no other %": lambda ts, ns: [*map(is_exact, ts, (briefs[n] for n in ns))]}
