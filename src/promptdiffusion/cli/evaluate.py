"""`promptdiffusion evaluate`"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from promptdiffusion.cli import options
from promptdiffusion.measures.tagger import DEFAULT_TAGGER


def evaluate(
    out: Annotated[Path, Option(help="A folder for the samples, scores.json and report.md.")],
    task: Annotated[
        list[str] | None,
        Option(help="semantic, pos, length, semantic-length, records, round-trip or bound. Default: all."),
    ] = None,
    split: Annotated[str, Option(help="test, or dev to choose settings on.")] = "test",
    outputs: Annotated[int, Option(min=2, help="At least this many texts a task; under 500, a quick look.")] = 500,
    seed: int = 0,
    force: Annotated[bool, Option("--force", help="Replace a report in --out.")] = False,
    data_dir: options.DataDir = None,
    model: options.ModelOption = None,
    guidance: options.Guidance = None,
    steps: options.Steps = None,
    sampler: options.SamplerOption = None,
    noise_scale: options.NoiseScale = None,
    temperature: options.Temperature = None,
    beams: options.Beams = None,
    tagger: options.TaggerOption = DEFAULT_TAGGER,
    teacher: Annotated[str, Option(help="The GPT-2 to fine-tune as judge of fluency.")] = "openai-community/gpt2",
    teacher_steps: Annotated[int, Option(min=1, help="It is fine-tuned once, then cached.")] = 300,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    backbone: options.BackboneOption = None,
) -> None:
    """Score a model on the paper's Table 1 and on record-to-text."""
    from promptdiffusion.data.e2e import E2E
    from promptdiffusion.evaluation.benchmark import Benchmark, run_benchmark
    from promptdiffusion.evaluation.judges import Judges
    from promptdiffusion.evaluation.report import check_destination, write_report
    from promptdiffusion.measures.tagger import Tagger
    from promptdiffusion.runtime import Runtime
    from promptdiffusion.settings import Settings
    from promptdiffusion.storage import ModelFolder

    benchmark = Benchmark.choose(task, split, outputs, seed)
    settings = Settings(
        guidance=guidance,
        steps=steps,
        sampler=sampler,
        noise_scale=noise_scale,
        temperature=temperature,
        beams=beams,
    )
    runtime, folder, corpus = Runtime.choose(device, precision), ModelFolder.open(model), E2E(data_dir)
    check_destination(out, force=force)
    judges = Judges(corpus, folder.config, Tagger(tagger), teacher, teacher_steps, runtime)
    report = run_benchmark(benchmark, folder.load(runtime, backbone), settings, corpus, judges, out)
    sys.stdout.buffer.write(write_report(report, out).encode())
