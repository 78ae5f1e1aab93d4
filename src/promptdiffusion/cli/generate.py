"""`promptdiffusion generate`"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from promptdiffusion.cli import options
from promptdiffusion.data.own_table import Reading
from promptdiffusion.data.tables.records import Records, read_records
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.files import json_lines


def generate(
    prompt: Annotated[str | None, Argument(help="What to write, in your own words.")] = None,
    set_: options.Set = None,
    only: Annotated[
        bool | None, Option("--only/--invent", help="State the facts and no others, as by default, or add details.")
    ] = None,
    records: Annotated[Path | None, Option(help="A table: write about each row, and keep its columns.")] = None,
    column: Annotated[
        list[str] | None, Option(help="A column of --records to state; repeatable. Default: all.")
    ] = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    fill: Annotated[str | None, Option(help="A text with gaps to fill, each written as ___.")] = None,
    example: Annotated[list[str] | None, Option(help="A text of the class; repeatable. Needs no label.")] = None,
    like: Annotated[str | None, Option(help="Write new text on the subject of this one.")] = None,
    retrieve_from: Annotated[Path | None, Option(help="Find the example in this file of your own texts.")] = None,
    length: Annotated[int | None, Option(help="In words; punctuation marks count.")] = None,
    pos: Annotated[str | None, Option(help='Universal POS tags, such as "PROPN AUX DET NOUN PUNCT".')] = None,
    keep: options.Keep = None,
    avoid: options.Avoid = None,
    steer_from: Annotated[Path | None, Option(help="A table of your own texts and their labels.")] = None,
    steer: Annotated[
        list[str] | None, Option(metavar="COLUMN=LABEL", help="A label of --steer-from to write towards; repeatable.")
    ] = None,
    text_column: options.TextColumn = None,
    weight: Annotated[
        list[str] | None, Option(metavar="FIELD=WEIGHT", help="How much a --set or --steer counts, 0 to 5; usually 1.")
    ] = None,
    requests: Annotated[Path | None, Option(help="A JSON Lines file with one request a line.")] = None,
    n: Annotated[int, Option("-n", help="Texts for each request.")] = 1,
    seed: options.Seed = None,
    format_: options.Format = None,
    out: options.Out = None,
    resume: options.ResumeOut = False,
    force: options.ReplaceOut = False,
    unique: options.Unique = False,
    verify: options.Verify = None,
    allow_unknown: options.AllowUnknown = False,
    model: options.ModelOption = None,
    fast: options.Fast = False,
    system: Annotated[str | None, Option(help="A rival, such as gpt2-beam; --model is its folder.")] = None,
    guidance: options.Guidance = None,
    steps: options.Steps = None,
    sampler: options.SamplerOption = None,
    noise_scale: options.NoiseScale = None,
    temperature: options.Temperature = None,
    beams: options.Beams = None,
    repeat_penalty: options.RepeatPenalty = None,
    closeness: options.Closeness = None,
    batch_size: int = 32,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    backbone: options.BackboneOption = None,
    embedder: options.EmbedderOption = None,
) -> None:
    """Write texts from a prompt, facts, examples or keywords. All of these combine."""
    steered, weights = options.pairs(steer, "--steer"), options.pairs(weight, "--weight")
    flags: dict[str, Any] = {
        "prompt": prompt,
        "fill": fill,
        "attributes": options.pairs(set_, "--set"),
        "only": only,
        "examples": example,
        "like": like,
        "length": length,
        "pos": pos,
        "keep": keep,
        "avoid": options.avoided(avoid),
        "weights": {field: own for field, own in weights.items() if field not in steered},
    }
    if requests is not None and (records or any(value not in (None, {}, []) for value in flags.values())):
        raise PromptDiffusionError("--requests does not combine with other controls; put them in its lines.")
    if records is None and (column or (steer_from is None and (sheet or encoding))):
        raise PromptDiffusionError("--column, --sheet and --encoding are for a table; give it as --records.")
    if bool(steered) != bool(steer_from) or (text_column and not steer_from):
        raise PromptDiffusionError("Steering needs a table and a label; give --steer-from FILE --steer COLUMN=LABEL.")
    tables = {"table of records": records, "table to steer by": steer_from}
    options.protect_inputs(out, {"requests file": requests, "file to retrieve from": retrieve_from, **tables})

    asked: Iterable[tuple[str, Any]] = [("", flags)] if requests is None else json_lines(requests)
    table = None
    if records is not None:
        read = read_records(records, column or (), sheet, encoding)
        table, asked = read.table, _of_records(read, flags)
        del read  # its facts are then freed once they are checked, before the model loads

    from promptdiffusion.cli.steering import read_steers
    from promptdiffusion.cli.writing import Writing
    from promptdiffusion.settings import Settings

    sheet, encoding = (None, None) if records else (sheet, encoding)
    reading = Reading(sheet=sheet, encoding=encoding, text_column=text_column, label_columns=[*steered])
    settings = Settings(
        guidance=guidance,
        steps=steps,
        sampler=sampler,
        noise_scale=noise_scale,
        temperature=temperature,
        beams=beams,
        repeat_penalty=repeat_penalty,
        closeness=closeness,
        batch_size=batch_size,
        allow_unknown=allow_unknown,
        unique=unique,
        verify=verify,
    )
    Writing(
        settings=settings,
        model=model,
        fast=fast,
        device=device,
        precision=precision,
        backbone=backbone,
        embedder=embedder,
        records=table,
        steers=read_steers(steer_from, reading, steered, weights) if steer_from else (),
        format_=format_,
        system=system,
        retrieve_from=retrieve_from,
        out=out,
        resume=resume,
        force=force,
    ).run(asked, n, seed)


def _of_records(read: Records, flags: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    for row, facts in enumerate(read.facts):
        if not facts:
            raise PromptDiffusionError(f"{read.table.place(row)} has nothing to state; fill or remove it.")
        yield read.table.place(row), flags | {"attributes": facts | flags["attributes"]}
