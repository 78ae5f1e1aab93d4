"""`promptdiffusion ablate`"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from promptdiffusion.cli import options


def ablate(
    out: Annotated[Path, Option(help="A folder for the samples, scores.json, report.md and guidance.png.")],
    minutes: Annotated[float, Option(help="Training time for each of two denoisers.")] = 5,
    outputs: Annotated[int, Option(min=2, max=50_000, help="Texts for each row.")] = 200,
    split: options.Split = "test",
    seed: int = 0,
    force: options.ReplaceReport = False,
    data_dir: options.DataDir = None,
    model: options.PaperModelOption = None,
    judge: options.Judge = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    backbone: options.BackboneOption = None,
) -> None:
    """Take the prompt and the method apart, on IMDB and AG News."""
    from promptdiffusion.data.ag_news import AGNews
    from promptdiffusion.data.imdb import IMDB
    from promptdiffusion.extras import extra
    from promptdiffusion.model.runtime import Runtime
    from promptdiffusion.research.ablations import run_ablations
    from promptdiffusion.research.harness import Benchmark, require_domain
    from promptdiffusion.research.report import check_destination, write_report
    from promptdiffusion.research.tasks.prose.guidance_plot import plot_guidance
    from promptdiffusion.research.tasks.prose.judges import Judges
    from promptdiffusion.research.tasks.prose.reference import of_corpus
    from promptdiffusion.storage import PaperFolder
    from promptdiffusion.training.budget import Budget

    extra("matplotlib")
    Budget(minutes, None)  # checks it
    benchmark = Benchmark.choose(None, (), split, outputs, seed)
    runtime, folder = Runtime.choose(device, precision), PaperFolder.open(model)
    judges, corpora = Judges(runtime, options.pairs(judge, "--judge")), (IMDB(data_dir), AGNews(data_dir))
    for corpus in corpora:
        require_domain(folder.config, corpus.name, corpus.domain)
    check_destination(out, force=force)
    references = [of_corpus(corpus, benchmark.split, judges.sentiment) for corpus in corpora]
    training = [text for corpus in corpora for text in corpus.train]
    report, curve = run_ablations(benchmark, folder.load(runtime, backbone), references, training, minutes, judges, out)
    sys.stdout.buffer.write(write_report(report, out).encode())
    plot_guidance(report.scores["ablations"], [corpus.name for corpus in corpora], curve, out / "guidance.png")
