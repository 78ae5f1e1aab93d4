"""The entry point. Commands import torch only when they run, so that --help is quick."""

import errno
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from typing import NoReturn

import typer

from promptdiffusion.cli.ablate import ablate
from promptdiffusion.cli.augment import augment
from promptdiffusion.cli.edit import blend, edit
from promptdiffusion.cli.evaluate import evaluate
from promptdiffusion.cli.generate import generate
from promptdiffusion.cli.info import info
from promptdiffusion.cli.inspect import inspect
from promptdiffusion.cli.reproduce import reproduce
from promptdiffusion.cli.serve import serve
from promptdiffusion.cli.train import train
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.writing.sharing import agree, joined

SHARED_COMMANDS = ("generate", "edit", "blend", "augment")  # `train` joins a launch through Accelerate
NO_MEMORY = "Out of memory; close other programs, use smaller batches or less data, or try another --device."

app = typer.Typer(
    help="Controllable text generation by prompt-guided diffusion.",
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (generate, edit, blend, serve, info, inspect, train, augment, evaluate, ablate, reproduce):
    app.command()(command)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    given = sys.argv[1:] if arguments is None else arguments
    try:
        with joined() if given and given[0] in SHARED_COMMANDS and "--help" not in given else nullcontext():
            agree("commands", given)
            sys.exit(app(given or ["--help"], prog_name="promptdiffusion", standalone_mode=False) or 0)
        sys.exit(0)  # this process failed, and the first one says why
    except PromptDiffusionError as error:
        _fail(str(error), 1)
    except typer.TyperException as error:
        _fail(f"{error.format_message()} See --help.", 2)
    except MemoryError:
        _fail(NO_MEMORY, 1)
    except RuntimeError as error:
        from promptdiffusion.model.runtime import is_out_of_memory

        if not is_out_of_memory(error):
            raise
        _fail(NO_MEMORY, 1)
    except OSError as error:
        if error.errno == errno.ENOMEM:
            _fail(NO_MEMORY, 1)
        _fail(
            f"{error.filename or 'A file'}: {error.strerror or error}; check the path, its rights and the disk.",
            1,
        )


def _fail(message: str, status: int) -> NoReturn:
    print("error:", *message.split(), file=sys.stderr)
    sys.exit(status)
