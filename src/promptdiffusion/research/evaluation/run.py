"""One evaluation: of a model or of a file of texts, on a corpus or against the user's table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from promptdiffusion.data.ag_news import AGNews
from promptdiffusion.data.banking77 import Banking77
from promptdiffusion.data.e2e import E2E
from promptdiffusion.data.imdb import IMDB
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.metrics.tagger import Tagger
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.research.evaluation.benchmark import CHUNK, Benchmark, check_split, check_tasks, require_domain
from promptdiffusion.research.evaluation.defaults import run as defaults
from promptdiffusion.research.evaluation.e2e import benchmark as e2e
from promptdiffusion.research.evaluation.e2e.judges import Judges as E2EJudges
from promptdiffusion.research.evaluation.e2e.tasks import TITLES as E2E_TASKS
from promptdiffusion.research.evaluation.prose import benchmark as prose
from promptdiffusion.research.evaluation.prose.judges import Judges as ProseJudges
from promptdiffusion.research.evaluation.prose.reference import of_corpus, of_table
from promptdiffusion.research.evaluation.prose.tasks import TITLES as PROSE_TASKS
from promptdiffusion.research.evaluation.report import Report, remove_stale_samples
from promptdiffusion.research.evaluation.samples import Sample, read_samples
from promptdiffusion.settings import Settings
from promptdiffusion.storage import PaperFolder, open_model

DEFAULTS = "defaults"  # in the place of a corpus: the default model's own benchmark, which spans several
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
        if corpus.strip().lower() == DEFAULTS:
            if backbone or settings != Settings(batch_size=CHUNK):
                raise PromptDiffusionError(f"--corpus {DEFAULTS} uses default settings; leave out the ones you gave.")
            benchmark = Benchmark.choose(tasks, defaults.TASKS, self.split, outputs, seed)
            e2e_judges = (self.tagger, self.teacher, self.teacher_steps)
            run = defaults.DefaultsRun(benchmark, model, self.data_dir, out, self.runtime, self.judges, e2e_judges)
            return run.report()
        name, folder = _corpus_name(corpus), open_model(model)
        known = [task for task in TASKS[name] if task != "bound" or isinstance(folder, PaperFolder)]
        benchmark = Benchmark.choose(tasks, known, self.split, outputs, seed)
        if settings.closeness is not None and benchmark.tasks != ["like"]:
            raise PromptDiffusionError("--closeness is for one task; add --task like, on imdb or ag_news.")
        if name == E2E.name:
            require_domain(folder.config, name, E2E.domain)
            texts = E2E(self.data_dir)
            its_judges = self._e2e_judges(texts, folder.config.training)
            report = e2e.run_benchmark(benchmark, folder.load(self.runtime, backbone), settings, texts, its_judges, out)
        else:
            source, judges = _PROSE[name](self.data_dir), ProseJudges(self.runtime, self.judges)
            if benchmark.tasks != ["round-trip"] and not isinstance(source, Banking77):
                require_domain(folder.config, name, source.domain)
            reference = of_corpus(source, self.split, judges.sentiment)
            report = prose.run_benchmark(
                benchmark, folder.load(self.runtime, backbone), settings, reference, judges, out
            )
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
        task = tasks[0].lower() if tasks else None
        samples, judges = read_samples(path, text_column, label_column), ProseJudges(self.runtime, self.judges)
        name = None if table else _corpus_name(corpus or _corpus_of(samples[0]))
        if name == E2E.name:
            texts = E2E(self.data_dir)
            return e2e.score_samples(path.name, samples, task, self.split, texts, self._e2e_judges(texts, {}))
        check_tasks(tasks, PROSE_TASKS)
        if table is not None:
            reference = of_table(table, text_column, label_column)
        else:
            reference = of_corpus(_PROSE[str(name)](self.data_dir), self.split, judges.sentiment)
        return prose.score_samples(path.name, samples, task, reference, judges)

    def _e2e_judges(self, corpus: E2E, training: Mapping[str, Any]) -> E2EJudges:
        if self.judges:
            raise PromptDiffusionError("--judge has no part in E2E's measures; use --tagger or --teacher.")
        return E2EJudges(corpus, training, Tagger(self.tagger), self.teacher, self.teacher_steps, self.runtime)


def _corpus_name(given: str) -> str:
    name = given.strip().lower().replace("-", "_").replace(" ", "_")
    if name not in TASKS:
        raise PromptDiffusionError(f"Unknown corpus {given!r}; use {', '.join(TASKS)} or, for a model, {DEFAULTS}.")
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
