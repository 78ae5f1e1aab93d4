"""What `generate`, `edit` and `blend` share: checking requests, loading a model and printing its texts."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from promptdiffusion.cli.sources import open_source
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.output import OutputFile, choose_format, format_lines
from promptdiffusion.pipeline import RequestLike, new_seed
from promptdiffusion.progress import notify
from promptdiffusion.retrieval import check_texts
from promptdiffusion.runtime import Runtime
from promptdiffusion.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Writing:
    settings: Settings
    model: Path | None
    fast: bool
    device: str
    precision: str
    backbone: str | None
    format_: str | None
    system: str | None = None
    retrieve_from: Path | None = None
    out: Path | None = None
    resume: bool = False
    force: bool = False

    def run(self, requests: Iterable[tuple[str, RequestLike]], n: int, seed: int | None) -> None:
        """Each request comes with where it was found."""
        format_ = choose_format(self.format_, self.out)
        runtime = Runtime.choose(self.device, self.precision, fast=self.fast)
        source = open_source(self.model, self.system, self.settings, self.retrieve_from is not None, self.fast)
        checked = source.check(requests, n)
        if not checked:
            raise PromptDiffusionError("The file of --requests holds no requests; write one JSON object a line.")
        own_texts: Sequence[str] = [] if self.retrieve_from is None else check_texts(self.retrieve_from)

        if self.out is None:
            source.load(runtime, self.backbone)
            if seed is None:
                seed = new_seed()
                notify(f"Seed {seed}")
            for _, results in source.batches(checked, n, seed, own_texts, 0, set()):
                sys.stdout.buffer.write(format_lines(results, format_))
                sys.stdout.flush()
            return

        run = {
            "requests": (checked, n),
            **{name.replace("_", " "): value for name, value in vars(self.settings).items()},
            "model": source.identity,
            "texts to retrieve from": own_texts,
            "format": format_,
        }
        file = OutputFile(self.out, format_, run, seed, resume=self.resume, force=self.force)
        source.load(runtime, self.backbone)
        if seed is None:
            notify(f"Seed {file.seed}")
        seen = file.texts() if self.settings.unique else set()
        file.write(source.batches(checked, n, file.seed, own_texts, file.start, seen))
