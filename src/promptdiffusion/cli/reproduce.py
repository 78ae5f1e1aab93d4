"""`promptdiffusion reproduce`"""

import math
from pathlib import Path
from typing import Annotated

from typer import Option

from promptdiffusion.cli import options
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.extras import extra
from promptdiffusion.metrics.tagger import DEFAULT_TAGGER
from promptdiffusion.progress import notify


def reproduce(
    out: Annotated[Path, Option(help="A folder for the samples, scores, plots and page. What it holds is kept.")],
    system: Annotated[list[str] | None, Option(help="Run only this system; repeatable.")] = None,
    table: Annotated[list[str] | None, Option(help="Run only e2e (Table 1), prose (Table 2) or qqp.")] = None,
    core_minutes: Annotated[float, Option(help="Each system's training time, times the threads.")] = 60,
    large: Annotated[bool, Option("--large", help="Give the rivals larger networks and batches, for a GPU.")] = False,
    quick: Annotated[bool, Option("--quick", help="A few steps and texts, to prove the wiring.")] = False,
    rescore: Annotated[bool, Option("--rescore", help="Only score the samples that are there, afresh.")] = False,
    no_scores: Annotated[bool, Option("--no-scores", help="Stop after the samples, as one of several runs.")] = False,
    page: Annotated[Path | None, Option(help="The Markdown page to write. Default: comparison.md in --out.")] = None,
    work: Annotated[Path | None, Option(help="For weights and checkpoints. Default: runs in --out.")] = None,
    data_dir: options.DataDir = None,
    model: options.PaperModelOption = None,
    default_model: Annotated[Path | None, Option(help="A stand-in for the default model.")] = None,
    pretrained: Annotated[
        list[str] | None, Option(metavar="NAME=FOLDER", help="A stand-in for a pretrained model; repeatable.")
    ] = None,
    judge: options.Judge = None,
    tagger: options.TaggerOption = DEFAULT_TAGGER,
    teacher: options.Teacher = options.DEFAULT_TEACHER,
    teacher_steps: options.TeacherSteps = options.DEFAULT_TEACHER_STEPS,
    device: options.Device = "auto",
    precision: Annotated[
        str, Option(help="fp32 or bf16. Only some CPUs gain from bf16, so it is no default.")
    ] = "fp32",
) -> None:
    """Train, sample and score every system of the paper's two tables. It goes on from where it stopped."""
    from promptdiffusion.model.runtime import Runtime
    from promptdiffusion.research.baselines.systems import SYSTEMS
    from promptdiffusion.research.comparison.entries import check_finished, entries
    from promptdiffusion.research.comparison.page import write_page
    from promptdiffusion.research.comparison.sampling import SampleWriter
    from promptdiffusion.research.comparison.scoring import score_all
    from promptdiffusion.research.comparison.tasks import ComparedTasks
    from promptdiffusion.research.comparison.trained_systems import TrainedSystems
    from promptdiffusion.research.run import Evaluation

    if rescore and (no_scores or system or table):
        raise PromptDiffusionError("--rescore is for all the samples; leave out --no-scores, --system and --table.")
    wanted = entries(system or (), table or ())
    if not wanted:
        raise PromptDiffusionError("These tables have none of these systems; use --table e2e.")
    if not 0 < core_minutes < math.inf:
        raise PromptDiffusionError(f"--core-minutes is {core_minutes}; give a number above 0.")
    page = page or out / "comparison.md"
    if page.is_dir() or not (page.parent == out or page.parent.is_dir()):
        raise PromptDiffusionError(f"Cannot write {page}; give --page a file in a folder that exists.")
    extra("matplotlib")
    runtime, judges = Runtime.choose(device, precision), options.pairs(judge, "--judge")
    evaluation = Evaluation(data_dir, "test", runtime, judges, tagger, teacher, 1 if quick else teacher_steps)
    stand_ins = options.pairs(pretrained, "--pretrained")
    known = {system.pretrained for system in SYSTEMS.values() if system.pretrained}
    for name in stand_ins.keys() - known:
        raise PromptDiffusionError(
            f"No system starts from {name[:50]!r}; give --pretrained one of {', '.join(sorted(known))}."
        )
    systems, tasks = (
        TrainedSystems(evaluation, work or out / "runs", core_minutes, quick, model, stand_ins, large, default_model),
        ComparedTasks(evaluation),
    )
    check_finished(out, systems.shipped_sha256, is_quick=quick)
    if not rescore:
        SampleWriter(systems, tasks, out).write_missing(wanted)
    if not no_scores:
        write_page(score_all(tasks, out, afresh=rescore), out, page)
        notify(f"Wrote {page}.")
