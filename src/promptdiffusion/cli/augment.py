"""`promptdiffusion augment`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from promptdiffusion.cli import options


def augment(
    out: Annotated[Path, Option(help="The grown table: .csv, .tsv, .json, .jsonl, .parquet, .xlsx, .yml or .train.")],
    data: Annotated[str | None, Argument(help=options.DATA_HELP)] = None,
    per_label: Annotated[int | None, Option(help="New rows for each label.")] = None,
    balance: Annotated[bool, Option("--balance", help="Bring every label up to the largest one's count.")] = False,
    label: Annotated[
        list[str] | None, Option(metavar="NAME[=MEANING]", help="Add or describe a label; repeatable.")
    ] = None,
    test: Annotated[str | None, Option(help="A table with the same columns, to measure the gain on.")] = None,
    holdout: Annotated[float | None, Option(help="Or measure it on this share of the rows, such as 0.2.")] = None,
    text_column: options.TextColumn = None,
    label_column: options.LabelColumns = None,
    no_labels: options.NoLabels = False,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    long_texts: options.LongTexts = "cut",
    redact: options.Redact = False,
    keep_names: options.KeepNames = False,
    model: Annotated[Path | None, Option(help="A model folder. Default: the one in the package.")] = None,
    start_from: options.StartFrom = None,
    minutes: options.Minutes = None,
    steps: options.TrainingSteps = None,
    seed: int = 0,
    resume: options.Resume = False,
    force: Annotated[bool, Option("--force", help="Replace --out, its model and any unfinished run.")] = False,
    backbone: options.TrainingBackbone = None,
    embedder: Annotated[str | None, Option(help="The sentence encoder that checks labels. Default: MiniLM.")] = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Add generated rows to a labelled table."""
    from promptdiffusion.augmentation import api

    api.augment(
        data,
        out=out,
        per_label=per_label,
        balance=balance,
        labels={name: meaning for name, _, meaning in (own.partition("=") for own in label or ())},
        test=test,
        holdout=holdout,
        text_column=text_column,
        label_columns=options.label_columns(label_column, no_labels),
        sheet=sheet,
        encoding=encoding,
        long_texts=long_texts,
        redact=redact,
        keep_names=keep_names,
        model=model,
        start_from=start_from,
        minutes=minutes,
        steps=steps,
        seed=seed,
        resume=resume,
        force=force,
        backbone=backbone,
        embedder=embedder or api.DEFAULT_EMBEDDER,
        device=device,
        precision=precision,
    )
