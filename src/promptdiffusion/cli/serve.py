"""`promptdiffusion serve`"""

from functools import partial
from typing import Annotated

from typer import Option

from promptdiffusion.cli import options
from promptdiffusion.extras import extra
from promptdiffusion.playground.environment import drop_gradio_variables


def serve(
    host: Annotated[str, Option(help="Any other address lets other machines in, with no password.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535)] = 7860,
    share: Annotated[bool, Option("--share", help="Also open a public link through Gradio's servers.")] = False,
    model: options.ModelOption = None,
    fast: options.Fast = False,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    backbone: options.BackboneOption = None,
    embedder: options.EmbedderOption = None,
    checker: options.CheckerOption = None,
) -> None:
    """Open a playground in the browser, with an HTTP API."""
    drop_gradio_variables()
    extra("gradio", "playground")

    from promptdiffusion.augmentation.api import augment
    from promptdiffusion.model.outside_models import DEFAULT_EMBEDDER
    from promptdiffusion.pipeline import PromptDiffusion
    from promptdiffusion.playground.server import start
    from promptdiffusion.playground.service import Service

    loaded = PromptDiffusion.from_pretrained(
        model, device=device, precision=precision, backbone=backbone, embedder=embedder, fast=fast
    )
    augment_alike = partial(
        augment,
        model=loaded,
        device=device,
        precision=precision,
        backbone=backbone,
        embedder=embedder or DEFAULT_EMBEDDER,
    )
    start(Service(loaded, augment_alike, checker), host, port, share=share).block_thread()
