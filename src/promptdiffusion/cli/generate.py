"""`promptdiffusion generate`"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from promptdiffusion.cli import options
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.files import read_text
from promptdiffusion.progress import notify


def generate(
    set_: Annotated[list[str] | None, Option("--set", metavar="FIELD=VALUE", help="An attribute; repeatable.")] = None,
    only: Annotated[bool, Option("--only", help="State these attributes and no others.")] = False,
    example: Annotated[list[str] | None, Option(help="A text of the class; repeatable.")] = None,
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
    allow_unknown: Annotated[bool, Option("--allow-unknown", help="Accept values the model never saw.")] = False,
    model: options.ModelOption = None,
    guidance: options.Guidance = None,
    steps: options.Steps = None,
    sampler: options.SamplerOption = None,
    noise_scale: options.NoiseScale = None,
    temperature: options.Temperature = None,
    beams: options.Beams = None,
    batch_size: int = 32,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    backbone: options.BackboneOption = None,
) -> None:
    """Write texts that obey a request."""
    flags = {
        "attributes": _attributes(set_ or []),
        "only": only,
        "examples": example,
        "length": length,
        "pos": pos,
    }
    if requests is not None and (set_ or only or example or length is not None or pos is not None):
        raise PromptDiffusionError("--requests does not combine with other controls; put them in its lines.")
    if resume and out is None:
        raise PromptDiffusionError("--resume continues a file; name it with --out.")
    if out is not None and requests is not None and out.resolve() == requests.resolve():
        raise PromptDiffusionError("--out is the requests file itself; choose another.")

    from promptdiffusion.output import OutputFile, choose_format, format_lines
    from promptdiffusion.pipeline import PromptDiffusion, check_requests, new_seed
    from promptdiffusion.runtime import Runtime
    from promptdiffusion.settings import Settings
    from promptdiffusion.storage import ModelFolder

    format_, runtime, folder = (
        choose_format(format_, out),
        Runtime.choose(device, precision),
        ModelFolder.open(model),
    )
    settings = Settings(
        guidance=guidance,
        steps=steps,
        sampler=sampler,
        noise_scale=noise_scale,
        temperature=temperature,
        beams=beams,
        batch_size=batch_size,
        allow_unknown=allow_unknown,
        unique=unique,
    )
    given = [("", flags)] if requests is None else _request_lines(requests)
    checked = check_requests(given, n, folder.config.catalogue, settings)

    if out is None:
        pipeline = PromptDiffusion(folder.load(runtime, backbone))
        if seed is None:
            seed = new_seed()
            notify(f"Seed {seed}")
        for _, results in pipeline._batches(checked, n, seed, settings, 0, set()):
            sys.stdout.buffer.write(format_lines(results, format_))
            sys.stdout.flush()
        return

    run = {
        "requests": (checked, n),
        **{name.replace("_", " "): value for name, value in vars(settings).items()},
        "model": (folder.weights_sha256, folder.config.defaults),
        "format": format_,
    }
    file = OutputFile(out, format_, run, seed, resume=resume, force=force)
    pipeline = PromptDiffusion(folder.load(runtime, backbone))
    if seed is None:
        notify(f"Seed {file.seed}")
    file.write(pipeline._batches(checked, n, file.seed, settings, file.start, file.texts() if unique else set()))


def _attributes(pairs: list[str]) -> dict[str, str]:
    attributes: dict[str, str] = {}
    for pair in pairs:
        field, equals, value = pair.partition("=")
        if not equals:
            raise PromptDiffusionError(f"--set {pair} has no '='; write it as FIELD=VALUE, such as food=Italian.")
        if attributes.setdefault(field.strip(), value) != value:
            raise PromptDiffusionError(f"The field {field!r} is given two values; keep one.")
    return attributes


def _request_lines(path: Path) -> Iterator[tuple[str, Any]]:
    lines = [(number, line) for number, line in enumerate(read_text(path).split("\n"), 1) if line.strip()]
    if not lines:
        raise PromptDiffusionError(f"{path} holds no requests; write one JSON object a line.")
    for number, line in lines:
        try:
            yield f"{path} line {number}", json.loads(line)
        except (ValueError, RecursionError) as error:
            cause = f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else "too large"
            raise PromptDiffusionError(
                f"{path} line {number} is not JSON ({cause}); write one JSON object a line."
            ) from None
