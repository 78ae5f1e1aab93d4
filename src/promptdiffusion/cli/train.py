"""`promptdiffusion train`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from promptdiffusion.cli.options import BackboneOption, DataDir, Device, Precision, TaggerOption
from promptdiffusion.measures.tagger import DEFAULT_TAGGER
from promptdiffusion.progress import notify


def train(
    out: Annotated[Path, Option(help="The model folder to write.")],
    recipe: Annotated[str, Option(help="multitask, e2e, paper, or a TOML file.")] = "multitask",
    data_dir: DataDir = None,
    minutes: Annotated[float | None, Option(help="Fit the whole run into about this many minutes.")] = None,
    steps: Annotated[int | None, Option(help="Share this many steps among the stages.")] = None,
    seed: int = 0,
    resume: Annotated[bool, Option("--resume", help="Continue an interrupted run.")] = False,
    force: Annotated[bool, Option("--force", help="Replace a model or an unfinished run.")] = False,
    codec: Annotated[Path | None, Option(help="Reuse this model's codec; train only a denoiser.")] = None,
    backbone: BackboneOption = None,
    tagger: TaggerOption = DEFAULT_TAGGER,
    device: Device = "auto",
    precision: Precision = "auto",
) -> None:
    """Train a model on E2E, IMDB and AG News, or on those that the recipe names."""
    from promptdiffusion.training import run

    run.train(
        out=out,
        recipe=recipe,
        data_dir=data_dir,
        minutes=minutes,
        steps=steps,
        seed=seed,
        resume=resume,
        force=force,
        codec=codec,
        backbone=backbone,
        tagger=tagger,
        device=device,
        precision=precision,
    )
    notify(f"Saved. Try: promptdiffusion generate --model {out} -n 5")
