"""The tasks, each beside the untuned backbone and, where there is any, human text."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path

from promptdiffusion.data.corpora.material import read_rows, tidy
from promptdiffusion.data.corpus import spread
from promptdiffusion.metrics.classifier import LabelClassifier
from promptdiffusion.metrics.overlap import shared_bigrams, words
from promptdiffusion.model.outside_models import BertScorer, EntailmentModel, LanguageModel, TextClassifier
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.request import Request
from promptdiffusion.research.bleu import bleu
from promptdiffusion.research.harness import Benchmark, Task, Texts, measure
from promptdiffusion.research.intervals import bootstrap, percentage
from promptdiffusion.research.report import HUMAN, OURS, Report, Scores
from promptdiffusion.research.tasks.defaults.scoring import Quality
from promptdiffusion.research.tasks.defaults.suite import open_default
from promptdiffusion.research.tasks.defaults.systems import BACKBONE, Systems
from promptdiffusion.research.tasks.edits import cases, steering
from promptdiffusion.research.tasks.edits.infiller import fill_with_gpt2
from promptdiffusion.research.tasks.prose.judges import MODELS, chosen_judges

_EDITS = ("exact-sgd", "exact-hard", "qqp", "paws", "fact-e2e", "fact-sgd", "absent", "flip", "detox", "stories")
TASKS = (*_EDITS, *steering.TASKS)
JUDGES = {role: MODELS[role] for role in ("fluency", "sentiment", "bertscore")} | {
    "entailment": "facebook/bart-large-mnli",
    "toxicity": "unitary/toxic-bert",
}
SOURCES, GPT2 = "the sources", "fine-tuned GPT-2"
HELD_OUT_STORIES = 500  # for each split
MOST_SHARED = 0.75
NOTES = [
    f"`{OURS}` has the default settings. No judge here has a part in its checks.",
    "`Unchanged` texts have the words of their source. `Copied` is a ROUGE-L of 80 or more with a training text.",
    "A `human` row's BLEU is against a source's other references, so it has one fewer.",
]


def is_fresh(text: str, source: str) -> bool:
    """Whether it differs enough from its source to count as a rewording."""
    return words(text) != words(source) and shared_bigrams(text, source) < MOST_SHARED


class EditsSuite:
    def __init__(
        self,
        benchmark: Benchmark,
        model: Path | None,
        data_dir: Path | None,
        out: Path,
        runtime: Runtime,
        judges: Mapping[str, str],
    ) -> None:
        folder, self._names = open_default(model), chosen_judges(JUDGES, judges)
        self._benchmark, self._folder, self._runtime = benchmark, data_dir, runtime
        self._split, self._count = benchmark.split, benchmark.outputs
        self._systems = Systems(folder, runtime, out / "samples", benchmark.seed)
        self._quality = Quality(folder.config, data_dir, LanguageModel(self._names["fluency"], runtime))
        self._sentiment = TextClassifier(self._names["sentiment"], runtime)
        self._entailment = EntailmentModel(self._names["entailment"], runtime)
        self._steered: dict[str, steering.Steered] = {}

    def report(self) -> Report:
        report = Report(
            title="Edits, gaps and steering",
            run=f"Split: {self._split}. Seed: {self._benchmark.seed}. Each file of samples names its hardware.",
            judges=[f"Of {role}: {name}." for role, name in self._names.items()],
            notes=NOTES,
        )
        names = self._benchmark.tasks
        tasks = [getattr(self, "_" + re.sub("-.*", "", name))(name) for name in names]
        return measure(report, tasks, self._texts)

    def _texts(self, task: Task) -> Texts:
        name, requests, systems = task.name, task.requests, self._systems
        if steered := self._steered.get(name):
            inputs = steered.labels, systems.identity
            arms = {
                arm: systems.kept(f"{name}/{arm}", inputs, partial(steered.write, systems, arm))
                for arm in steering.ARMS
                if arm != "rows alone" or name == "steer-yelp"  # a slow arm, which one set is enough for
            }
            return arms | {BACKBONE: systems.backbone(f"{name}/backbone", steered.prompts)}
        texts = {
            OURS: systems.ours(f"{name}/default", requests),
            BACKBONE: systems.backbone(f"{name}/backbone", requests),
        }
        if name == "stories":
            training, base = self._all_stories[: -2 * HELD_OUT_STORIES], self._names["fluency"]
            texts[GPT2] = systems.kept(
                f"{name}/gpt2", requests, lambda: fill_with_gpt2(base, training, requests, self._runtime)
            )
        return texts

    def _task(
        self,
        name: str,
        title: str,
        requests: list[Request],
        control: Callable[[str, Sequence[str]], Scores],
        beside: Texts,
    ) -> Task:
        def quality(_: str, texts: Sequence[str]) -> Scores:
            same = [words(text) == words(request.edit or "") for text, request in zip(texts, requests, strict=True)]
            return ({"Unchanged %": percentage(same)} if requests[0].edit else {}) | self._quality.of(texts, requests)

        sources = {SOURCES: [request.edit or "" for request in requests]} if requests[0].edit else {}
        return Task(
            name=name, title=title, requests=requests, control=control, quality=quality, beside={**beside, **sources}
        )

    def _exact(self, name: str) -> Task:
        is_sgd = name == "exact-sgd"
        marked = (
            cases.user_turns(self._folder, self._split, 5 * self._count)
            if is_sgd
            else spread(cases.hard_texts(self._split), self._count)
        )
        # SGD also marks plain words, such as "pop" or "the evening", which a rewording may change.
        exact = [
            own._replace(strings=[s for s in own.strings if not is_sgd or re.search(r"[\dA-Z]", s)]) for own in marked
        ]

        def control(_: str, texts: Sequence[str]) -> Scores:
            sets = {"Exact strings kept, none invented %": exact} | (
                {"Every marked value too %": marked} if is_sgd else {}
            )
            return {title: percentage([*map(cases.Marked.is_kept_by, own, texts)]) for title, own in sets.items()}

        title = f"Exact strings in {'SGD user turns' if is_sgd else 'hard, model-written texts'}"
        return self._task(name, title, [Request(edit=own.text) for own in marked], control, {})

    def _qqp(self, name: str) -> Task:
        rows = spread([row for row in read_rows(self._folder, name, self._split) if row.get("label", 1)], self._count)
        sources, human = ([tidy(row[key]) for row in rows] for key in ("source", "text"))

        def control(system: str, texts: Sequence[str]) -> Scores:
            if system == SOURCES:
                return {}
            pairs = zip(
                self._entailment.entailed(sources, texts), self._entailment.entailed(texts, sources), strict=True
            )
            entailed = [min(pair) > 0.5 for pair in pairs]
            fresh = [is_fresh(*pair) for pair in zip(texts, sources, strict=True)]
            return {
                "Both %": percentage([*map(min, entailed, fresh)]),
                "Entailed both ways %": percentage(entailed),
                "Under 75 % of bigrams shared %": percentage(fresh),
            }

        return self._task(
            name, f"Rewording: {name.upper()}", [Request(edit=own) for own in sources], control, {HUMAN: human}
        )

    _paws = _qqp

    def _fact(self, name: str) -> Task:
        find, title = (
            (cases.restaurant_changes, "E2E") if name == "fact-e2e" else (cases.service_changes, "unseen SGD services")
        )
        changes = find(self._folder, self._split, self._count)
        return self._task(
            name,
            f"One fact changed: {title}",
            [Request(edit=own.text, attributes={own.field: own.new}) for own in changes],
            lambda _, texts: {"Changed, all else kept %": percentage([*map(cases.Change.is_made_by, changes, texts)])},
            {},
        )

    def _absent(self, name: str) -> Task:
        changes = cases.absent_changes(self._folder, self._split, self._count // 2)
        requests = [Request(edit=own.text, attributes={own.field: own.new}) for own in changes]
        return self._task(name, "A fact that the text lacks, so that it should stay", requests, lambda *_: {}, {})

    def _flip(self, name: str) -> Task:
        """The development split has no rewrites, so its BLEU is against the source."""
        rows, other = spread(read_rows(self._folder, "yelp", self._split), self._count), steering.OTHER_SENTIMENT
        sources = [tidy(row.get("source") or row["text"]) for row in rows]
        wanted = [row.get("to") or other[row["sentiment"]] for row in rows]
        references = [[*map(tidy, row.get("texts", [source] * 2))] for row, source in zip(rows, sources, strict=True)]

        def control(system: str, texts: Sequence[str]) -> Scores:
            judges = {"Flipped %": self._yelp_judge.predict, "The same, by SST-2 %": self._sentiment.predict}
            scores = {title: percentage([*map(str.__eq__, judge(texts), wanted)]) for title, judge in judges.items()}
            return scores | {"BLEU": bleu(texts, [own[system == HUMAN :] for own in references])}

        requests = [Request(edit=text, attributes={"sentiment": to}) for text, to in zip(sources, wanted, strict=True)]
        return self._task(name, "Sentiment flipped: Yelp", requests, control, {HUMAN: [own[0] for own in references]})

    def _detox(self, name: str) -> Task:
        """Settings are chosen on rows of the training split, of which the model has seen about 3 %."""
        rows = spread(read_rows(self._folder, "paradetox", "test" if self._split == "test" else "train"), self._count)
        references, judge = (
            [[*map(tidy, row["texts"])] for row in rows],
            TextClassifier(self._names["toxicity"], self._runtime),
        )

        def control(system: str, texts: Sequence[str]) -> Scores:
            return {
                "Non-toxic %": percentage([max(logits) < 0 for logits in judge.logits(texts)]),
                "BLEU": bleu(texts, [own[system == HUMAN :] for own in references]),
            }

        requests = [Request(edit=tidy(row["source"]), prompt="make it non-toxic") for row in rows]
        return self._task(name, "Made non-toxic: ParaDetox", requests, control, {HUMAN: [own[0] for own in references]})

    def _stories(self, name: str) -> Task:
        first = -HELD_OUT_STORIES * (1 if self._split == "test" else 2)
        stories = spread(self._all_stories[first:][:HELD_OUT_STORIES], self._count)
        scorer, requests = (
            BertScorer(self._names["bertscore"], self._runtime),
            [Request(fill=gapped) for gapped, _ in stories],
        )

        def control(_: str, texts: Sequence[str]) -> Scores:
            return {"BERTScore": bootstrap(scorer.best_f1s(texts, [[missing] for _, missing in stories])).scaled(100)}

        def fillings(texts: Sequence[str]) -> list[str]:
            ends = (gapped.split("___") for gapped, _ in stories)
            return [text.removeprefix(a).removesuffix(b) or "." for text, (a, b) in zip(texts, ends, strict=True)]

        return Task(
            name=name,
            title="A missing sentence: ROCStories",
            requests=requests,
            control=lambda system, texts: {} if system == HUMAN else control(system, fillings(texts)),
            quality=lambda _, texts: self._quality.of(fillings(texts), [Request()] * len(texts)),
            beside={HUMAN: [missing for _, missing in stories]},
        )

    def _steer(self, name: str) -> Task:
        judge = self._yelp_judge if name == "steer-yelp" else None
        own = self._steered[name] = steering.Steered.of(name, self._folder, self._split, self._count // 2, judge)
        return self._task(
            name,
            f"Steering by {steering.ROWS_A_LABEL} rows a label: {own.title}",
            [Request()] * len(own.labels),
            lambda _, texts: {"Label right %": percentage([*map(str.__eq__, own.judge.predict(texts), own.labels)])},
            {HUMAN: own.human},
        )

    @cached_property
    def _all_stories(self) -> list[tuple[str, str]]:
        """Each with a gap for its second, third or fourth sentence, and that sentence."""
        stories = enumerate(row["sentences"] for row in read_rows(self._folder, "rocstories", "train"))
        return [(" ".join([*own[: 1 + n % 3], "___", *own[2 + n % 3 :]]), own[1 + n % 3]) for n, own in stories]

    @cached_property
    def _yelp_judge(self) -> LabelClassifier:
        rows = read_rows(self._folder, "yelp", "train")
        return LabelClassifier([tidy(row["text"]) for row in rows], [row["sentiment"] for row in rows])
