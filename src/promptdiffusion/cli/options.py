"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

ModelOption = Annotated[Path | None, Option("--model", help="A model folder. Default: the shipped model.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
Precision = Annotated[str, Option(help="auto, fp32, bf16 or fp16.")]
BackboneOption = Annotated[str | None, Option("--backbone", help="A folder that holds BART, for use offline.")]
DataDir = Annotated[Path | None, Option(help="A folder with the E2E files. Default: download them.")]
TaggerOption = Annotated[
    str, Option("--tagger", envvar="PROMPTDIFFUSION_TAGGER", help="A spaCy model's name or folder.")
]
Guidance = Annotated[float | None, Option(help="1 follows the prompt, more exaggerates it, 0 withholds it.")]
Steps = Annotated[int | None, Option(help="Diffusion steps.")]
SamplerOption = Annotated[str | None, Option("--sampler", help="ancestral, ddim or dpm2m.")]
NoiseScale = Annotated[float | None, Option(help="Less noise gives more typical texts.")]
Temperature = Annotated[float | None, Option(help="The decoder's; 0 takes the likeliest token.")]
Beams = Annotated[int | None, Option(help="Beams for the decoder's search.")]
