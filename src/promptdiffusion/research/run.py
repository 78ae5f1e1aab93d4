"""One evaluation: of a model or of a file of texts, on a corpus or against the user's table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from promptdiffusion.data.ag_news import AGNews
from promptdiffusion.data.banking77 import Banking77
from promptdiffusion.data.e2e import E2E
from promptdiffusion.data.imdb import IMDB
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.metrics.tagger import Tagger
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.paper.model import PaperModel
from promptdiffusion.research.harness import (
    CHUNK,
    Benchmark,
    Suite,
    Task,
    Texts,
    check_split,
    check_tasks,
    measure,
    require_domain,
)
from promptdiffusion.research.report import Report, remove_stale_samples
from promptdiffusion.research.samples import Sample, read_samples
from promptdiffusion.research.tasks.defaults import suite as defaults
from promptdiffusion.research.tasks.e2e.judges import Judges as E2EJudges
from promptdiffusion.research.tasks.e2e.suite import E2ESuite
from promptdiffusion.research.tasks.e2e.tasks import TITLES as E2E_TASKS
from promptdiffusion.research.tasks.edits import suite as edits
from promptdiffusion.research.tasks.prose.judges import Judges as ProseJudges
from promptdiffusion.research.tasks.prose.reference import of_corpus, of_table
from promptdiffusion.research.tasks.prose.suite import ProseSuite
from promptdiffusion.research.tasks.prose.tasks import TITLES as PROSE_TASKS
from promptdiffusion.settings import Settings
from promptdiffusion.storage import PaperFolder, open_model

DEFAULTS, EDITS = "defaults", "edits"  # in the place of a corpus: the default model's benchmarks, which span several
TASKS = {
    E2E.name: [*E2E_TASKS],
    IMDB.name: [task for task in PROSE_TASKS if task != "mauve"],
    AGNews.name: [*PROSE_TASKS],
    Banking77.name: ["round-trip"],  # no shipped model knows its labels
}
_PROSE: dict[str, type[IMDB | AGNews | Banking77]] = {IMDB.name: IMDB, AGNews.name: AGNews, Banking77.name: Banking77}


@dataclass(frozen=True)
class Evaluation:
    data_dir: Path | None
    split: str
    runtime: Runtime
    judges: Mapping[str, str]
    tagger: str
    teacher: str
    teacher_steps: int

    def e2e(self, training: Mapping[str, Any], split: str | None = None) -> E2ESuite:
        """`training` is how the model was made, which says what it could have copied."""
        corpus = E2E(self.data_dir)
        judges = E2EJudges(corpus, training, Tagger(self.tagger), self.teacher, self.teacher_steps, self.runtime)
        return E2ESuite(corpus, split or self.split, judges)

    def prose(self, corpus: str, split: str | None = None) -> ProseSuite:
        texts, judges = _PROSE[corpus](self.data_dir), self.prose_judges
        return ProseSuite(of_corpus(texts, split or self.split, judges.sentiment), judges)

    @cached_property
    def prose_judges(self) -> ProseJudges:
        return ProseJudges(self.runtime, self.judges)

    def of_model(
        self,
        model: Path | None,
        backbone: str | None,
        corpus: str,
        tasks: Sequence[str] | None,
        outputs: int,
        seed: int,
        settings: Settings,
        out: Path,
    ) -> Report:
        if (name := corpus.strip().lower()) in (DEFAULTS, EDITS):
            if backbone or settings != Settings(batch_size=CHUNK):
                raise PromptDiffusionError(f"--corpus {name} uses default settings; leave out the ones you gave.")
            benchmark = Benchmark.choose(tasks, (edits if name == EDITS else defaults).TASKS, self.split, outputs, seed)
            given = (benchmark, model, self.data_dir, out, self.runtime, self.judges)
            if name == EDITS:
                return edits.EditsSuite(*given).report()
            return defaults.DefaultsSuite(*given).report(lambda: self.e2e({}))
        name, folder = _corpus_name(corpus), open_model(model)
        known = [task for task in TASKS[name] if task != "bound" or isinstance(folder, PaperFolder)]
        benchmark = Benchmark.choose(tasks, known, self.split, outputs, seed)
        if settings.closeness is not None and benchmark.tasks != ["like"]:
            raise PromptDiffusionError("--closeness is for one task; add --task like, on imdb or ag_news.")
        if name == E2E.name or benchmark.tasks != ["round-trip"]:
            require_domain(folder.config, name, {E2E.name: E2E.domain, IMDB.name: IMDB.domain}.get(name, AGNews.domain))
        suite = self._suite(name, folder.config.training)
        chosen = [suite.task(task, outputs) for task in benchmark.tasks if task != "bound"]
        loaded = folder.load(self.runtime, backbone).for_generation()
        if chosen:
            suite.prepare()

        def texts_of(task: Task) -> Texts:
            systems = suite.systems(task, loaded, settings)
            return {system: benchmark.sample(task, system, write, out) for system, write in systems.items()}

        report = benchmark.report(f"Benchmark on {name}", suite.judges, suite.notes, loaded, settings, suite.kinds)
        measure(report, chosen, texts_of)
        if "bound" in benchmark.tasks and isinstance(suite, E2ESuite) and isinstance(loaded, PaperModel):
            suite.add_bound(report, loaded, benchmark)
        remove_stale_samples(report, {*E2E_TASKS, *PROSE_TASKS}, out)
        return report

    def of_samples(
        self,
        path: Path,
        corpus: str | None,
        tasks: Sequence[str],
        table: Path | None,
        text_column: str,
        label_column: str,
    ) -> Report:
        if len(tasks) > 1:
            raise PromptDiffusionError("A file of samples is for one task; give --task once, or leave it out.")
        check_split(self.split)
        samples = read_samples(path, text_column, label_column)
        name = "" if table else _corpus_name(corpus or _corpus_of(samples[0]))
        check_tasks(tasks, E2E_TASKS if name == E2E.name else PROSE_TASKS)
        own = table and ProseSuite(of_table(table, text_column, label_column), self.prose_judges)
        suite = own or self._suite(name, {})
        task = suite.task_of(tasks[0].lower() if tasks else None, samples)
        suite.prepare()
        report = Report(title=f"{path.name} on {suite.name}", judges=suite.judges, notes=suite.notes)
        return measure(report, [task], lambda _: {path.name: [sample.text for sample in samples]})

    def _suite(self, corpus: str, training: Mapping[str, Any]) -> Suite:
        if corpus == E2E.name and self.judges:
            raise PromptDiffusionError("--judge has no part in E2E's measures; use --tagger or --teacher.")
        return self.e2e(training) if corpus == E2E.name else self.prose(corpus)


def _corpus_name(given: str) -> str:
    name = given.strip().lower().replace("-", "_").replace(" ", "_")
    if name not in TASKS:
        raise PromptDiffusionError(
            f"Unknown corpus {given!r}; use {', '.join(TASKS)} or, for a model, {DEFAULTS} or {EDITS}."
        )
    return name


def _corpus_of(sample: Sample) -> str:
    for corpus in (IMDB, AGNews):
        if sample.value_of(corpus.field) or sample.label.casefold() in corpus.classes:
            return corpus.name
    if sample.label:
        raise PromptDiffusionError(
            f"{sample.place} has the label {sample.label[:50]!r}, which no corpus knows; use one of "
            f"{', '.join([*IMDB.classes, *AGNews.classes])}, or give --corpus or a --reference table."
        )
    return E2E.name
