"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from promptdiffusion.errors import PromptDiffusionError

ModelOption = Annotated[Path | None, Option("--model", help="A model folder. Default: the shipped model.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
Precision = Annotated[str, Option(help="auto, fp32, bf16 or fp16.")]
BackboneOption = Annotated[str | None, Option("--backbone", help="A folder that holds BART, for use offline.")]
DataDir = Annotated[Path | None, Option(help="A folder with a folder for each corpus. Default: download.")]
TaggerOption = Annotated[
    str, Option("--tagger", envvar="PROMPTDIFFUSION_TAGGER", help="A spaCy model's name or folder.")
]
Guidance = Annotated[float | None, Option(help="1 follows the prompt, more exaggerates it, 0 withholds it.")]
Steps = Annotated[int | None, Option(help="Diffusion steps.")]
SamplerOption = Annotated[str | None, Option("--sampler", help="ancestral, ddim or dpm2m.")]
NoiseScale = Annotated[float | None, Option(help="Less noise gives more typical texts.")]
Temperature = Annotated[float | None, Option(help="The decoder's; 0 takes the likeliest token.")]
Beams = Annotated[int | None, Option(help="Beams for the decoder's search.")]
RepeatPenalty = Annotated[float | None, Option(help="Against reusing a word; 0 also allows repeated trigrams.")]
Closeness = Annotated[float | None, Option(help="From 0 to 1: how much of the wording of --like to keep.")]
Judge = Annotated[
    list[str] | None,
    Option(metavar="ROLE=MODEL", help="Another model as judge of fluency, sentiment, similarity or bertscore."),
]
Split = Annotated[str, Option(help="test, or dev to choose settings on.")]
ReplaceReport = Annotated[bool, Option("--force", help="Replace a report in --out.")]


def pairs(given: list[str] | None, flag: str) -> dict[str, str]:
    """The values of a repeated flag such as `--set food=Italian`."""
    found: dict[str, str] = {}
    for pair in given or []:
        name, equals, value = pair.partition("=")
        if not equals:
            raise PromptDiffusionError(f"{flag} {pair} has no '='; write it as {flag} NAME=VALUE.")
        if found.setdefault(name.strip(), value) != value:
            raise PromptDiffusionError(f"{flag} {name.strip()} is given two values; keep one.")
    return found
