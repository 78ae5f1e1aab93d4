"""`promptdiffusion train`"""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from promptdiffusion.cli import options
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.metrics.tagger import DEFAULT_TAGGER
from promptdiffusion.progress import notify


def train(
    out: Annotated[Path, Option(help="The model folder to write.")],
    data: Annotated[str | None, Argument(help=options.DATA_HELP)] = None,
    text_column: Annotated[
        str | None, Option("--text-column", "--target-column", help="Default: the obvious one.")
    ] = None,
    label_column: options.LabelColumns = None,
    no_labels: options.NoLabels = False,
    source_column: Annotated[
        str | None, Option(help="Learn to rewrite this column's texts as the text column's.")
    ] = None,
    field_column: Annotated[list[str] | None, Option(help="Learn to describe these columns; repeatable.")] = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    long_texts: options.LongTexts = "cut",
    redact: options.Redact = False,
    keep_names: options.KeepNames = False,
    start_from: options.StartFrom = None,
    recipe: Annotated[
        str | None, Option(help="A TOML file or, with no DATA: default, multitask, e2e, prose or paper.")
    ] = None,
    system: Annotated[str | None, Option(help="Train this rival in place of our model, such as gpt2.")] = None,
    data_dir: options.DataDir = None,
    minutes: options.Minutes = None,
    steps: options.TrainingSteps = None,
    seed: int = 0,
    resume: options.Resume = False,
    force: Annotated[bool, Option("--force", help="Replace a model or an unfinished run.")] = False,
    codec: Annotated[Path | None, Option(help="With no DATA: reuse this model's codec; train only a denoiser.")] = None,
    backbone: options.TrainingBackbone = None,
    tagger: options.TaggerOption = DEFAULT_TAGGER,
    batches_per_step: Annotated[int | None, Option(help="Over all processes. Default: one for each.")] = None,
    log_with: Annotated[list[str] | None, Option(help="A tracker of Accelerate's, such as tensorboard.")] = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Adapt the default model to your table or, with no DATA, train a new one on a recipe's corpora."""
    if system is not None:
        from promptdiffusion.model.runtime import Runtime
        from promptdiffusion.research.baselines.folder import RivalFolder
        from promptdiffusion.research.baselines.job import RivalJob
        from promptdiffusion.research.baselines.systems import find_system
        from promptdiffusion.research.baselines.training import RivalTraining
        from promptdiffusion.training.budget import Budget
        from promptdiffusion.training.run import Run

        for_tables = (data, text_column, label_column, no_labels, sheet, encoding, long_texts != "cut", redact)
        if any((*for_tables, keep_names, source_column, field_column, codec, batches_per_step, log_with)):
            raise PromptDiffusionError(
                "A rival trains on a recipe's corpora; leave out DATA, its options, --codec, --batches-per-step "
                "and --log-with."
            )
        run = Run(out, Budget(minutes, steps), Runtime.choose(device, precision), seed, resume=resume, force=force)
        donor = None if start_from is None else RivalFolder.open(start_from)
        rival, is_older = find_system(system), run.folder.resumes_format_2
        job = RivalJob.of(rival, recipe, data_dir, backbone, tagger, seed, resumes_format_2=is_older)
        run.train(RivalTraining(job, run, donor))
        notify(f"Saved. See its fields with: promptdiffusion info --model {shlex.quote(str(out))}")
        return

    from promptdiffusion.training import api

    api.train(
        data,
        out=out,
        text_column=text_column,
        label_columns=options.label_columns(label_column, no_labels),
        source_column=source_column,
        field_columns=field_column or (),
        sheet=sheet,
        encoding=encoding,
        long_texts=long_texts,
        redact=redact,
        keep_names=keep_names,
        start_from=start_from,
        recipe=recipe,
        data_dir=data_dir,
        minutes=minutes,
        steps=steps,
        seed=seed,
        resume=resume,
        force=force,
        codec=codec,
        backbone=backbone,
        tagger=tagger,
        batches_per_step=batches_per_step,
        log_with=log_with or (),
        device=device,
        precision=precision,
    )
    use = 'edit "Your text."' if source_column else "generate --records FILE" if field_column else "generate -n 5"
    notify(f"Saved. Try: promptdiffusion {use} --model {shlex.quote(str(out))}")
