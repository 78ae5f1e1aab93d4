"""`promptdiffusion inspect`"""

import sys
from typing import Annotated

from typer import Argument, Option

from promptdiffusion.cli import options


def inspect(
    data: Annotated[str, Argument(help=options.DATA_HELP)],
    text_column: options.TextColumn = None,
    label_column: options.LabelColumns = None,
    no_labels: options.NoLabels = False,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    long_texts: options.LongTexts = "cut",
    redact: options.Redact = False,
    timing: Annotated[bool, Option(help="Time a few steps, to say how long training will take.")] = True,
    start_from: options.StartFrom = None,
    backbone: options.TrainingBackbone = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Show what a table holds and what training on it would take. Nothing is written."""
    from promptdiffusion.data.own_table import OwnTable, Reading

    reading = Reading(
        sheet=sheet,
        encoding=encoding,
        text_column=text_column,
        label_columns=options.label_columns(label_column, no_labels),
        long_texts=long_texts,
        redact=redact,
    )
    own = OwnTable.read(data, reading)

    from promptdiffusion.model.runtime import Runtime
    from promptdiffusion.training.inspection import describe
    from promptdiffusion.training.table_job import choose_start

    start = choose_start(start_from, backbone, None, Runtime.choose(device, precision))
    fitted = start.fit(own.texts, reading)
    _print("\n".join(describe(own, fitted, reading)))
    if timing:
        _print("\n" + start.estimate(own, fitted, reading))


def _print(text: str) -> None:
    sys.stdout.buffer.write(f"{text}\n".encode())
    sys.stdout.flush()
