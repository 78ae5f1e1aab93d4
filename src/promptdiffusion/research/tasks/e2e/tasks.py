"""The benchmark's requests, and the human texts that stand beside a model's."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import TypeVar

from promptdiffusion.data.corpus import LabelledText, spread
from promptdiffusion.data.e2e import E2E, YES_NO_FIELD, with_full_stop
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.extras import extra
from promptdiffusion.paper.catalogue import DOMAIN_FIELD
from promptdiffusion.request import Request
from promptdiffusion.research.bleu import bleu
from promptdiffusion.research.harness import Task, Texts
from promptdiffusion.research.intervals import percentage
from promptdiffusion.research.report import HUMAN, Scores
from promptdiffusion.research.tasks.e2e import control
from promptdiffusion.research.tasks.e2e.control import Output
from promptdiffusion.research.tasks.e2e.judges import Judges

T = TypeVar("T")

LENGTHS = range(10, 41)
FULL_RUN_OUTPUTS = 500
POS_TARGETS = 50
DOMAIN = {DOMAIN_FIELD: E2E.domain}
TITLES = {
    "semantic": "Semantic control",
    "pos": "POS control",
    "length": "Length control",
    "semantic-length": "Attribute and length together",
    "records": "Whole records",
    "round-trip": "Round trip through the plan",
    "bound": "Variational bound, in nats a text",
}


class Tasks:
    """A task that is given requests, as those of another system's samples, uses them in place of its own."""

    def __init__(self, corpus: E2E, judges: Judges, split: str, outputs: int) -> None:
        self._corpus, self._split, self._outputs = corpus, split, outputs
        self._judges, self._tagger = judges, judges.tagger

    @cached_property
    def unseen(self) -> list[LabelledText]:
        return self._corpus.rows("testset_w_refs.csv" if self._split == "test" else "devset.csv")

    def semantic(self, given: Sequence[Request] = ()) -> Task:
        requests = [*given] or [Request(attributes=dict([t])) for t in self._repeated(self._corpus.semantic_targets())]
        values = sorted({value for request in requests for value in request.attributes.values()})
        spaced = {value: " ".join(tagged.words) for value, tagged in zip(values, self._tagger.tag(values), strict=True)}
        return self._task("semantic", requests, lambda _, outputs: control.semantic(outputs, spaced))

    def pos(self, given: Sequence[Request] = ()) -> Task:
        is_test = self._split == "test"
        sentences = self._corpus.pos_sentences() if is_test else [r.text for r in spread(self.unseen, POS_TARGETS)]
        targets = [tuple(tagged.tags) for tagged in self._tagger.tag(sentences)]
        requests = [*given] or [Request(attributes=DOMAIN, pos=tags) for tags in self._repeated(targets)]
        return self._task("pos", requests, lambda _, outputs: control.pos(outputs))

    def length(self, given: Sequence[Request] = ()) -> Task:
        requests = [*given] or [Request(attributes=DOMAIN, length=words) for words in self._repeated(LENGTHS)]
        return self._task("length", requests, lambda _, outputs: control.length(outputs))

    def semantic_length(self, given: Sequence[Request] = ()) -> Task:
        targets = [target for target in self._corpus.semantic_targets() if target[0] != YES_NO_FIELD]
        rng = random.Random(self._split)
        requests = [*given] or [
            Request(attributes=dict([target]), length=rng.choice(LENGTHS)) for target in self._repeated(targets)
        ]
        return self._task("semantic-length", requests, lambda _, outputs: control.semantic_and_length(outputs))

    def records(self, given: Sequence[Request] = ()) -> Task:
        extra("sacrebleu")  # if it is missing, say so before anything is generated
        by_record: dict[frozenset[tuple[str, str]], list[LabelledText]] = defaultdict(list)
        for row in self.unseen:
            by_record[frozenset(row.record.items())].append(row)
        keys = list(by_record) if self._outputs >= FULL_RUN_OUTPUTS else spread(list(by_record), self._outputs)
        keys = [frozenset(request.attributes.items()) for request in given] or keys
        for key in set(keys) - by_record.keys():
            raise PromptDiffusionError(
                f"E2E's {self._split} split has no record {dict(sorted(key))}; check --split and the spelling."
            )
        groups = [by_record[key] for key in keys]
        names = {row.record["name"] for row in self._corpus.train if "name" in row.record}

        def score(system: str, outputs: Sequence[Output]) -> Scores:
            # The human row is each record's first reference, so it is scored against the others.
            references = [[row.text for row in group[system == HUMAN :]] for group in groups]
            return {
                "BLEU": bleu([output.text for output in outputs], references),
                "Name right %": percentage([control.name_is_right(output, names) for output in outputs]),
            } | control.stated_values(outputs)

        tgen = {frozenset(row.record.items()): row.text for row in self._corpus.tgen_outputs()}
        beside = {"TGen": [tgen[key] for key in keys]} if tgen.keys() >= set(keys) else {}
        beside[HUMAN] = [with_full_stop(group[0]).text for group in groups]
        return self._task("records", [Request(attributes=own[0].record, only=True) for own in groups], score, beside)

    def round_trip(self) -> Task:
        """The requests are never shown to the model: they only list what must survive."""
        rows = [with_full_stop(row) for row in spread(self.unseen, self._outputs)]
        requests = [Request(attributes=row.stated) for row in rows]
        sources = {HUMAN: [row.text for row in rows]}
        return self._task("round-trip", requests, lambda _, outputs: control.stated_values(outputs), sources)

    def _task(
        self,
        name: str,
        requests: list[Request],
        score: Callable[[str, Sequence[Output]], Scores],
        beside: Texts | None = None,
    ) -> Task:
        tagged = cache(lambda texts: list(map(Output, requests, texts, self._tagger.tag(texts))))
        return Task(
            name=name,
            title=TITLES[name],
            requests=requests,
            control=lambda system, texts: score(system, tagged(tuple(texts))),
            quality=lambda _, texts: self._judges.quality(tagged(tuple(texts))),
            beside=beside or {HUMAN: self._human(requests)},
        )

    def _repeated(self, targets: Sequence[T]) -> list[T]:
        """Every target equally often, so that a mean over texts is also the mean over targets."""
        if self._outputs < len(targets):
            return spread(targets, self._outputs)
        return [target for target in targets for _ in range(-(-self._outputs // len(targets)))]

    @cached_property
    def _pool(self) -> list[tuple[LabelledText, int]]:
        rows = list({row.text: row for row in self._corpus.held_out}.values()) or self._corpus.dev
        random.Random(0).shuffle(rows)
        return [(row, len(t.words)) for row, t in zip(rows, self._tagger.tag(r.text for r in rows), strict=True)]

    def _human(self, requests: Sequence[Request]) -> list[str]:
        """For each request, a held-out text whose record fits it: unused if possible, then nearest in length."""
        chosen: list[str] = []
        for request in requests:
            wanted, used = request.attributes.items() - DOMAIN.items(), set(chosen)
            ranks = [
                (
                    not wanted <= row.record.items(),
                    row.text in used,
                    abs(words - (request.word_count or words)),
                )
                for row, words in self._pool
            ]
            chosen.append(self._pool[ranks.index(min(ranks))][0].text)
        return chosen
