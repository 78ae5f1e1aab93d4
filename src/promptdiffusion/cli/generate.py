"""`promptdiffusion generate`"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from promptdiffusion.cli import options
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.files import json_lines
from promptdiffusion.progress import notify


def generate(
    set_: Annotated[list[str] | None, Option("--set", metavar="FIELD=VALUE", help="An attribute; repeatable.")] = None,
    only: Annotated[bool, Option("--only", help="State these attributes and no others.")] = False,
    example: Annotated[list[str] | None, Option(help="A text of the class; repeatable. Needs no label.")] = None,
    like: Annotated[str | None, Option(help="Write new text on the subject of this one.")] = None,
    retrieve_from: Annotated[Path | None, Option(help="Find the example in this file of your own texts.")] = None,
    length: Annotated[int | None, Option(help="In words; punctuation marks count.")] = None,
    pos: Annotated[str | None, Option(help='Universal POS tags, such as "PROPN AUX DET NOUN PUNCT".')] = None,
    requests: Annotated[Path | None, Option(help="A JSON Lines file with one request a line.")] = None,
    n: Annotated[int, Option("-n", help="Texts for each request.")] = 1,
    seed: Annotated[int | None, Option(help="Repeats a run. Default: a new one, which is printed.")] = None,
    format_: Annotated[str | None, Option("--format", help="text or jsonl. Default: by --out, else text.")] = None,
    out: Annotated[Path | None, Option(help="Write to this file as the run goes.")] = None,
    resume: Annotated[bool, Option("--resume", help="Continue an interrupted run into --out.")] = False,
    force: Annotated[bool, Option("--force", help="Replace --out.")] = False,
    unique: Annotated[bool, Option("--unique", help="Redraw duplicates.")] = False,
    allow_unknown: Annotated[
        bool, Option("--allow-unknown", help="Accept values and pairings the model never saw.")
    ] = False,
    model: options.ModelOption = None,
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
    }
    if requests is not None and (set_ or only or example or (like, length, pos) != (None, None, None)):
        raise PromptDiffusionError("--requests does not combine with other controls; put them in its lines.")
    if resume and out is None:
        raise PromptDiffusionError("--resume continues a file; name it with --out.")
    for role, path in {"requests file": requests, "file to retrieve from": retrieve_from}.items():
        if out is not None and path is not None and out.resolve() == path.resolve():
            raise PromptDiffusionError(f"--out is the {role} itself; choose another.")

    from promptdiffusion.cli.sources import open_source
    from promptdiffusion.output import OutputFile, choose_format, format_lines
    from promptdiffusion.pipeline import new_seed
    from promptdiffusion.retrieval import check_texts
    from promptdiffusion.runtime import Runtime
    from promptdiffusion.settings import Settings

    format_, runtime = choose_format(format_, out), Runtime.choose(device, precision)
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
    )
    source = open_source(model, system, settings, retrieve_from is not None)
    checked = source.check([("", flags)] if requests is None else json_lines(requests), n)
    if not checked:
        raise PromptDiffusionError(f"{requests} holds no requests; write one JSON object a line.")
    own_texts = [] if retrieve_from is None else check_texts(retrieve_from)

    if out is None:
        source.load(runtime, backbone)
        if seed is None:
            seed = new_seed()
            notify(f"Seed {seed}")
        for _, results in source.batches(checked, n, seed, own_texts, 0, set()):
            sys.stdout.buffer.write(format_lines(results, format_))
            sys.stdout.flush()
        return

    run = {
        "requests": (checked, n),
        **{name.replace("_", " "): value for name, value in vars(settings).items()},
        "model": source.identity,
        "texts to retrieve from": own_texts,
        "format": format_,
    }
    file = OutputFile(out, format_, run, seed, resume=resume, force=force)
    source.load(runtime, backbone)
    if seed is None:
        notify(f"Seed {file.seed}")
    seen = file.texts() if unique else set()
    file.write(source.batches(checked, n, file.seed, own_texts, file.start, seen))
