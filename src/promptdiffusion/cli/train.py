"""`promptdiffusion train`"""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from promptdiffusion.cli import options
from promptdiffusion.measures.tagger import DEFAULT_TAGGER
from promptdiffusion.progress import notify


def train(
    out: Annotated[Path, Option(help="The model folder to write.")],
    data: Annotated[str | None, Argument(help=options.DATA_HELP)] = None,
    text_column: options.TextColumn = None,
    label_column: options.LabelColumns = None,
    no_labels: options.NoLabels = False,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    long_texts: options.LongTexts = "cut",
    redact: options.Redact = False,
    start_from: options.StartFrom = None,
    recipe: Annotated[str | None, Option(help="A TOML file or, with no DATA: multitask, e2e or paper.")] = None,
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
    """Adapt the shipped model to your table or, with no DATA, train a new one on a recipe's corpora."""
    from promptdiffusion.training import api

    api.train(
        data,
        out=out,
        text_column=text_column,
        label_columns=options.label_columns(label_column, no_labels),
        sheet=sheet,
        encoding=encoding,
        long_texts=long_texts,
        redact=redact,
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
    notify(f"Saved. Try: promptdiffusion generate --model {shlex.quote(str(out))} -n 5")
