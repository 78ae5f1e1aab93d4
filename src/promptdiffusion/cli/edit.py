"""`promptdiffusion edit` and `promptdiffusion blend`"""

from typing import Annotated

from typer import Argument, Option

from promptdiffusion.cli import options
from promptdiffusion.request import Request, blend_requests


def edit(
    text: Annotated[str, Argument(help="The text to start from.")],
    set_: options.Set = None,
    prompt: Annotated[str | None, Option(help='How to change it, such as "make it polite".')] = None,
    avoid: options.Avoid = None,
    keep: options.Keep = None,
    strength: Annotated[float | None, Option(help="From 0, a copy, to 1, free.")] = None,
    n: Annotated[int, Option("-n", help="Versions of the text.")] = 1,
    seed: options.Seed = None,
    format_: options.Format = None,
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
) -> None:
    """Rewrite a text: in other words, or with a fact or its class changed."""
    attributes = options.pairs(set_, "--set")
    request = Request(
        edit=text, prompt=prompt, attributes=attributes, avoid=options.avoided(avoid), keep=keep, strength=strength
    )

    from promptdiffusion.cli.writing import Writing
    from promptdiffusion.settings import Settings

    settings = Settings(
        guidance=guidance, temperature=temperature, verify=verify, unique=unique, allow_unknown=allow_unknown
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
    ).run([("", request)], n, seed)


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
