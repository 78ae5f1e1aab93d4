"""`promptdiffusion edit` and `promptdiffusion blend`"""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from promptdiffusion.cli import options
from promptdiffusion.data.own_table import REPEATED_HEADER, OwnTable, Reading
from promptdiffusion.data.tables.table import Table, is_blank
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.metrics.matching import has_phrase
from promptdiffusion.request import Request, blend_requests


def edit(
    text: Annotated[str | None, Argument(help="The text to start from.")] = None,
    records: Annotated[Path | None, Option(help="A table: rewrite its column of texts, and keep its columns.")] = None,
    text_column: Annotated[
        str | None, Option("--column", "--text-column", help="Of --records. Default: the one with an obvious name.")
    ] = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    set_: options.Set = None,
    prompt: Annotated[str | None, Option(help='How to change it, such as "make it polite".')] = None,
    avoid: options.Avoid = None,
    keep: options.Keep = None,
    strength: Annotated[float | None, Option(help="From 0, a copy, to 1, free.")] = None,
    n: Annotated[int, Option("-n", help="Different versions of the text, if so many pass the checks.")] = 1,
    seed: options.Seed = None,
    format_: options.Format = None,
    out: options.Out = None,
    resume: options.ResumeOut = False,
    force: options.ReplaceOut = False,
    verify: options.Verify = None,
    unique: options.Unique = False,
    allow_unknown: options.AllowUnknown = False,
    model: options.ModelOption = None,
    fast: options.Fast = False,
    guidance: options.Guidance = None,
    temperature: options.Temperature = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    backbone: options.BackboneOption = None,
    embedder: options.EmbedderOption = None,
    checker: options.CheckerOption = None,
) -> None:
    """Rewrite a text: in other words, with a fact or its sentiment changed, or as an instruction says."""
    if (text is None) == (records is None):
        raise PromptDiffusionError("There must be one thing to edit; give a text, or else a table as --records.")
    if records is None and (text_column or sheet or encoding):
        raise PromptDiffusionError("--column, --sheet and --encoding are for a table; give it as --records.")
    options.protect_inputs(out, {"table of records": records})
    flags: dict[str, Any] = {"prompt": prompt, "keep": keep, "strength": strength}
    flags |= {"attributes": options.pairs(set_, "--set"), "avoid": options.avoided(avoid)}
    Request(edit="a text" if text is None else text, **flags)  # so that a bad flag is not blamed on a row
    asked: Iterable[tuple[str, dict[str, Any]]] = [("", flags | {"edit": text})]
    table, rows = None, []
    if records is not None:
        reading = Reading(sheet=sheet, encoding=encoding, text_column=text_column, label_columns=[])
        table, texts = _texts_of(OwnTable.read(records, reading))
        asked, rows = ((table.place(row), _for_row(flags, own)) for row, own in texts.items()), [*texts]

    from promptdiffusion.cli.writing import Writing
    from promptdiffusion.settings import DEFAULT_CHECKER, Settings

    settings = Settings(
        guidance=guidance,
        temperature=temperature,
        verify=verify,
        unique=unique,
        allow_unknown=allow_unknown,
        checker=checker or DEFAULT_CHECKER,
    )
    Writing(
        settings=settings,
        model=model,
        fast=fast,
        device=device,
        precision=precision,
        backbone=backbone,
        embedder=embedder,
        format_=format_,
        records=table,
        edited_rows=rows,
        out=out,
        resume=resume,
        force=force,
    ).run(asked, n, seed)


def _texts_of(own: OwnTable) -> tuple[Table, dict[int, str]]:
    """The table without its empty rows, and each row's text as it was typed, line breaks included."""
    table, headers = own.table, set(own.skipped[REPEATED_HEADER])
    kept = [row for row, cells in enumerate(table.rows) if row not in headers and not all(map(is_blank, cells))]
    table = table.with_rows(kept)
    filled = (row for row, cell in enumerate(table.cells(own.text_column)) if cell)
    return table, {row: str(table.rows[row][own.text_column]) for row in filled}


def _for_row(flags: dict[str, Any], text: str) -> dict[str, Any]:
    """A phrase is kept in the rows that have it, and not added to the others."""
    return flags | {"edit": text, "keep": [phrase for phrase in flags["keep"] or () if has_phrase(text, phrase)]}


def blend(
    first: Annotated[str, Argument(help="The text at one end.")],
    second: Annotated[str, Argument(help="The text at the other.")],
    points: Annotated[int, Option(help="Texts to write, both ends included.")] = 5,
    seed: options.Seed = None,
    format_: options.Format = None,
    model: options.ModelOption = None,
    fast: options.Fast = False,
    guidance: options.Guidance = None,
    temperature: options.Temperature = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    backbone: options.BackboneOption = None,
    embedder: options.EmbedderOption = None,
) -> None:
    """Write texts at even steps from the subject of one text to that of another."""
    requests = [("", request) for request in blend_requests(first, second, points)]

    from promptdiffusion.cli.writing import Writing
    from promptdiffusion.settings import Settings

    settings = Settings(guidance=guidance, temperature=temperature)
    Writing(
        settings=settings,
        model=model,
        fast=fast,
        device=device,
        precision=precision,
        backbone=backbone,
        embedder=embedder,
        format_=format_,
    ).run(requests, 1, seed)
