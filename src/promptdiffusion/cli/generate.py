"""`promptdiffusion generate`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from promptdiffusion.cli import options
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.files import json_lines


def generate(
    set_: options.Set = None,
    only: Annotated[bool, Option("--only", help="State these attributes and no others.")] = False,
    example: Annotated[list[str] | None, Option(help="A text of the class; repeatable. Needs no label.")] = None,
    like: Annotated[str | None, Option(help="Write new text on the subject of this one.")] = None,
    retrieve_from: Annotated[Path | None, Option(help="Find the example in this file of your own texts.")] = None,
    length: Annotated[int | None, Option(help="In words; punctuation marks count.")] = None,
    pos: Annotated[str | None, Option(help='Universal POS tags, such as "PROPN AUX DET NOUN PUNCT".')] = None,
    keep: options.Keep = None,
    avoid: options.Avoid = None,
    weight: Annotated[
        list[str] | None, Option(metavar="FIELD=WEIGHT", help="How much an attribute counts, 0 to 5; usually 1.")
    ] = None,
    requests: Annotated[Path | None, Option(help="A JSON Lines file with one request a line.")] = None,
    n: Annotated[int, Option("-n", help="Texts for each request.")] = 1,
    seed: options.Seed = None,
    format_: Annotated[str | None, Option("--format", help="text or jsonl. Default: by --out, else text.")] = None,
    out: Annotated[Path | None, Option(help="Write to this file as the run goes.")] = None,
    resume: Annotated[bool, Option("--resume", help="Continue an interrupted run into --out.")] = False,
    force: Annotated[bool, Option("--force", help="Replace --out.")] = False,
    unique: options.Unique = False,
    verify: options.Verify = False,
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
) -> None:
    """Write texts that obey a request."""
    flags = {
        "attributes": options.pairs(set_, "--set"),
        "only": only,
        "examples": example,
        "like": like,
        "length": length,
        "pos": pos,
        "keep": keep,
        "avoid": options.avoided(avoid),
        "weights": options.pairs(weight, "--weight"),
    }
    if requests is not None and (
        set_ or only or example or keep or avoid or weight or (like, length, pos) != (None, None, None)
    ):
        raise PromptDiffusionError("--requests does not combine with other controls; put them in its lines.")
    if resume and out is None:
        raise PromptDiffusionError("--resume continues a file; name it with --out.")
    for role, path in {"requests file": requests, "file to retrieve from": retrieve_from}.items():
        if out is not None and path is not None and out.resolve() == path.resolve():
            raise PromptDiffusionError(f"--out is the {role} itself; choose another.")

    from promptdiffusion.cli.writing import Writing
    from promptdiffusion.settings import Settings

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
        format_=format_,
        system=system,
        retrieve_from=retrieve_from,
        out=out,
        resume=resume,
        force=force,
    ).run([("", flags)] if requests is None else json_lines(requests), n, seed)
