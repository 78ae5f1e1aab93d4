"""`promptdiffusion evaluate`"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from promptdiffusion.cli import options
from promptdiffusion.metrics.tagger import DEFAULT_TAGGER


def evaluate(
    out: Annotated[Path, Option(help="A folder for the samples, scores.json and report.md.")],
    corpus: Annotated[
        str | None, Option(help="defaults, edits, e2e, imdb, ag_news or banking77. Default: that of --samples, or e2e.")
    ] = None,
    task: Annotated[list[str] | None, Option(help="One of the corpus's tasks; repeatable. Default: all.")] = None,
    samples: Annotated[Path | None, Option(help="Score this file of another system's texts, not a model.")] = None,
    reference: Annotated[Path | None, Option(help="Score --samples against this labelled table of yours.")] = None,
    text_column: Annotated[str, Option(help="In --samples and --reference.")] = "text",
    label_column: Annotated[str, Option(help="In --samples and --reference.")] = "label",
    split: options.Split = "test",
    outputs: Annotated[int, Option(min=2, max=50_000, help="Texts a task, at least; under 500, a quick look.")] = 500,
    seed: int = 0,
    force: options.ReplaceReport = False,
    data_dir: options.DataDir = None,
    model: options.ModelOption = None,
    guidance: options.Guidance = None,
    steps: options.Steps = None,
    sampler: options.SamplerOption = None,
    noise_scale: options.NoiseScale = None,
    temperature: options.Temperature = None,
    beams: options.Beams = None,
    repeat_penalty: options.RepeatPenalty = None,
    closeness: options.Closeness = None,
    judge: options.Judge = None,
    tagger: options.TaggerOption = DEFAULT_TAGGER,
    teacher: options.Teacher = options.DEFAULT_TEACHER,
    teacher_steps: options.TeacherSteps = options.DEFAULT_TEACHER_STEPS,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    backbone: options.BackboneOption = None,
) -> None:
    """Score a model, or anyone's texts, on unseen subjects or on the paper's two tables."""
    from promptdiffusion.errors import PromptDiffusionError
    from promptdiffusion.model.runtime import Runtime
    from promptdiffusion.research.harness import CHUNK
    from promptdiffusion.research.report import check_destination, write_report
    from promptdiffusion.research.run import Evaluation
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
        batch_size=CHUNK,
    )
    if reference is not None and (samples is None or corpus is not None):
        raise PromptDiffusionError("--reference takes the place of --corpus for --samples; give those two alone.")
    if samples is not None and (model or settings != Settings(batch_size=CHUNK)):
        raise PromptDiffusionError("--samples are already written; leave out --model and sampling settings.")
    runtime, judges = Runtime.choose(device, precision), options.pairs(judge, "--judge")
    evaluation = Evaluation(data_dir, split.lower(), runtime, judges, tagger, teacher, teacher_steps)
    check_destination(out, force=force)
    if samples is None:
        report = evaluation.of_model(model, backbone, corpus or "e2e", task, outputs, seed, settings, out)
    else:
        report = evaluation.of_samples(samples, corpus, task or [], reference, text_column, label_column)
    sys.stdout.buffer.write(write_report(report, out).encode())
