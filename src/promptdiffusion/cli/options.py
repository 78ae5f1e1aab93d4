"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from promptdiffusion.errors import PromptDiffusionError

ModelOption = Annotated[Path | None, Option("--model", help="A model folder. Default: the one in the package.")]
Fast = Annotated[bool, Option("--fast", help="Trade some quality for speed.")]
Set = Annotated[
    list[str] | None, Option("--set", metavar="FIELD=VALUE", help="A fact to state, or a class; repeatable.")
]
Avoid = Annotated[list[str] | None, Option(metavar="FIELD=VALUE", help="A value to steer away from; repeatable.")]
Keep = Annotated[list[str] | None, Option(metavar="PHRASE", help="Write this word for word; repeatable.")]
Seed = Annotated[int | None, Option(help="Repeats a run. Default: a new one, which is printed.")]
Format = Annotated[str | None, Option("--format", help="text or jsonl. Default: by --out, else text.")]
Out = Annotated[Path | None, Option(help="Write to this file as the run goes.")]
ResumeOut = Annotated[bool, Option("--resume", help="Continue an interrupted run into --out.")]
ReplaceOut = Annotated[bool, Option("--force", help="Replace --out.")]
Unique = Annotated[bool, Option("--unique", help="Redraw duplicates.")]
AllowUnknown = Annotated[bool, Option("--allow-unknown", help="Accept a label that a model of your table never saw.")]
Verify = Annotated[
    bool | None,
    Option("--verify/--no-verify", help="Check each text. Default: on, but for a model of the paper's form."),
]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
Precision = Annotated[str, Option(help="auto, fp32, bf16 or fp16.")]
BackboneOption = Annotated[str | None, Option("--backbone", help="A folder that holds the backbone, for use offline.")]
EmbedderOption = Annotated[str | None, Option("--embedder", help="A folder that holds the sentence encoder, likewise.")]
CheckerOption = Annotated[str | None, Option("--checker", help="A folder that holds the checker of edits, likewise.")]
PaperModelOption = Annotated[Path | None, Option("--model", help="A model of the paper's form. Default: models/paper.")]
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
Teacher = Annotated[str, Option(help="The GPT-2 to fine-tune as E2E's judge of fluency.")]
TeacherSteps = Annotated[int, Option(min=1, help="It is fine-tuned once, then cached.")]
DEFAULT_TEACHER, DEFAULT_TEACHER_STEPS = "openai-community/gpt2", 300
Split = Annotated[str, Option(help="test, or dev to choose settings on.")]
ReplaceReport = Annotated[bool, Option("--force", help="Replace a report in --out.")]

DATA_HELP = "A CSV, TSV, JSON Lines, Parquet, xlsx, Rasa, fastText or text file, or a Hugging Face dataset's name."
TextColumn = Annotated[str | None, Option(help="Default: the column with an obvious name.")]
LabelColumns = Annotated[list[str] | None, Option(help="Repeatable. Default: the obvious one.")]
NoLabels = Annotated[bool, Option("--no-labels", help="Use the texts alone.")]
Sheet = Annotated[str | None, Option(help="The sheet of an xlsx file.")]
Encoding = Annotated[str | None, Option(help="Of a text file that is not UTF-8, such as cp1252.")]
LongTexts = Annotated[str, Option(help="cut, to keep a long text's first sentences, or split, to use them all.")]
Redact = Annotated[bool, Option("--redact", help="Mask e-mail addresses and long numbers, and not replace them.")]
KeepNames = Annotated[bool, Option("--keep-names", help="Leave people's names as they are, where all are public.")]
StartFrom = Annotated[Path | None, Option(help="The model to start from. Default for a table: the one in the package.")]
TrainingBackbone = Annotated[
    str | None, Option("--backbone", help="A folder that holds the backbone, or another encoder-decoder to train from.")
]
Minutes = Annotated[float | None, Option(help="Fit training into about this many minutes.")]
TrainingSteps = Annotated[int | None, Option("--steps", help="Share this many training steps among the stages.")]
Resume = Annotated[bool, Option("--resume", help="Continue an interrupted run.")]


def label_columns(given: list[str] | None, no_labels: bool) -> list[str] | None:
    if given and no_labels:
        raise PromptDiffusionError("Both --label-column and --no-labels are given; keep one.")
    return [] if no_labels else given or None


def protect_inputs(out: Path | None, inputs: dict[str, Path | None]) -> None:
    for role, path in inputs.items():
        if out is not None and path is not None and out.resolve() == path.resolve():
            raise PromptDiffusionError(f"--out is the {role} itself; choose another.")


def avoided(given: list[str] | None) -> dict[str, list[str]]:
    """One field may have several values to avoid."""
    found: dict[str, list[str]] = {}
    for pair in given or []:
        ((field, value),) = pairs([pair], "--avoid").items()
        found.setdefault(field, []).append(value)
    return found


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
