"""`promptdiffusion.train`"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from promptdiffusion.data.own_table import OwnTable, Reading
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.metrics.tagger import DEFAULT_TAGGER
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.progress import notify
from promptdiffusion.storage import AnyModel
from promptdiffusion.training.budget import Budget
from promptdiffusion.training.corpus_job import corpus_job
from promptdiffusion.training.paper.corpus_job import corpus_job as paper_corpus_job
from promptdiffusion.training.paper.run import InStages
from promptdiffusion.training.recipe import Recipe, builds_on_default
from promptdiffusion.training.run import Job, Run
from promptdiffusion.training.table import announce, split
from promptdiffusion.training.table_job import choose_start
from promptdiffusion.training.table_report import report_on, report_on_inputs
from promptdiffusion.writing.anonymising import Anonymiser


def train(
    data: Any = None,
    *,
    out: str | Path,
    text_column: str | None = None,
    label_columns: Sequence[str] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    long_texts: str = "cut",
    redact: bool = False,
    keep_names: bool = False,
    source_column: str | None = None,
    field_columns: Sequence[str] = (),
    start_from: str | Path | None = None,
    recipe: str | Path | None = None,
    data_dir: str | Path | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    resume: bool = False,
    force: bool = False,
    codec: str | Path | None = None,
    backbone: str | Path | None = None,
    tagger: str = DEFAULT_TAGGER,
    batches_per_step: int | None = None,
    log_with: Sequence[str] = (),
    device: str = "auto",
    precision: str = "auto",
) -> Path:
    """Train a model and return its folder.

    `data` is a file, a Hugging Face dataset or its name, or a DataFrame, and the default model (or `start_from`) is
    adapted to it. Its texts have labels, or are rewrites of a `source_column`, or describe `field_columns`.
    With no `data`, a new model (or `start_from`) is trained on the recipe's corpora.
    """
    reading = Reading(
        sheet=sheet,
        encoding=encoding,
        text_column=text_column,
        label_columns=label_columns,
        long_texts=long_texts,
        redact=redact,
        keep_names=keep_names,
        source_column=source_column,
        field_columns=field_columns or (),
    )
    if data is None and reading != Reading():
        raise PromptDiffusionError("The options for columns and texts are for a table; give its file.")
    if data is not None and (data_dir is not None or codec is not None):
        raise PromptDiffusionError("--data-dir and --codec are for a recipe's corpora; leave them out with a table.")
    run = Run(
        out,
        Budget(minutes, steps),
        Runtime.choose(device, precision),
        seed,
        resume=resume,
        force=force,
        batches_per_step=batches_per_step,
        log_with=[log_with] if isinstance(log_with, str) else log_with,
    )
    if data is None:
        runtime = run.processes.runtime
        if builds_on_default(recipe) if recipe else not (codec or run.folder.is_of_paper_form):
            if codec is not None:
                raise PromptDiffusionError("--codec is for the paper's form; leave it out, or add --recipe multitask.")
            run.train(corpus_job(Recipe.load(recipe), data_dir, backbone, tagger, runtime, seed, start_from))
        elif start_from is not None:
            raise PromptDiffusionError("With a recipe of the paper's form, --start-from is for a table; give its file.")
        else:
            run.train(InStages(paper_corpus_job(recipe, data_dir, codec, backbone, tagger, run)))
        return run.out
    own = OwnTable.read(data, reading)
    start = choose_start(start_from, backbone, recipe, run.processes.runtime, run.folder.is_of_paper_form)
    if not run.folder.resumes_format_2:  # such a run must go on with the texts that it began with
        own = Anonymiser.of(own, reading, run.processes.runtime).swap_in(own, seed)
    fitted = start.fit(own.texts, reading)
    announce(own, fitted, reading)
    job: Job[AnyModel] = start.job(own, fitted, reading, seed)
    trained = run.train(job)
    if trained is not None and run.processes.is_first:
        used, held_out = ([fitted.texts[index] for index in part] for part in split(own, fitted, seed))
        notify(
            report_on_inputs(trained, held_out, seed, are_pairs=bool(source_column))
            if reading.input_columns
            else report_on(trained, [*own.label_columns], used, held_out, seed)
        )
    return run.out
