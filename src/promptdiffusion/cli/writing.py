"""What `generate`, `edit` and `blend` share: checking requests, loading a model and giving out its texts."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from promptdiffusion.cli.sources import OurSource, RivalSource, open_source
from promptdiffusion.cli.steering import Steer
from promptdiffusion.cli.table_output import TextTable
from promptdiffusion.data.tables.table import Table
from promptdiffusion.data.tables.writing import SUFFIXES, check_suffix
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.pipeline import RequestLike
from promptdiffusion.progress import notify
from promptdiffusion.request import Result
from promptdiffusion.seeds import new_seed
from promptdiffusion.settings import Settings
from promptdiffusion.writing.output import OutputFile, as_line, choose_format, format_lines
from promptdiffusion.writing.retrieval import check_texts
from promptdiffusion.writing.sharing import agree, is_first, own_device
from promptdiffusion.writing.spool import Spool


@dataclass(frozen=True, kw_only=True)
class Writing:
    settings: Settings
    model: Path | None
    fast: bool
    device: str
    precision: str
    backbone: str | None
    embedder: str | None
    format_: str | None
    system: str | None = None
    retrieve_from: Path | None = None
    records: Table | None = None
    edited_rows: Sequence[int] | None = None  # of `records`, if the requests are edits
    steers: Sequence[Steer] = ()
    out: Path | None = None
    resume: bool = False
    force: bool = False

    def run(self, requests: Iterable[tuple[str, RequestLike]], n: int, seed: int | None) -> None:
        """Each request comes with where it was found."""
        if self.resume and self.out is None:
            raise PromptDiffusionError("--resume continues a file; name it with --out.")
        runtime = Runtime.choose(own_device(self.device), self.precision)
        source = open_source(self.model, self.system, self.settings, self.retrieve_from is not None, self.fast)
        agree("models", source.identity)
        own_texts: Sequence[str] = [] if self.retrieve_from is None else check_texts(self.retrieve_from)
        if not is_first():  # it has no requests of its own, and writes the batches that it is handed
            self._load(source, runtime)
            source.stream([], n, 0, own_texts, 0, set())
            return
        table, places = self._table(n), Spool[str]()
        format_ = "jsonl" if table else choose_format(self.format_, self.out)
        checked = source.check(_noting(places, requests), n)
        if not checked:
            raise PromptDiffusionError("The file of --requests holds no requests; write one JSON object a line.")
        run = {
            "requests": checked,
            "count": n,
            **{name.replace("_", " "): value for name, value in vars(self.settings).items()},
            "model": source.identity,
            "texts to retrieve from": own_texts,
            "tables to steer by": self.steers,
            "format": format_,
        }
        lines = self._lines_beside(self.out) if self.out and table else self.out
        file = lines and OutputFile(lines, format_, run, seed, resume=self.resume, force=self.force)
        self._load(source, runtime)
        run_seed = file.seed if file else new_seed() if seed is None else seed
        if seed is None:
            notify(f"Seed {run_seed}")
        seen = file.texts() if file and self.settings.unique else set()
        results, failure = source.stream(checked, n, run_seed, own_texts, file.start if file else 0, seen), ""

        def reported() -> Iterator[Result]:
            nonlocal failure
            for result in results:
                if result.is_withheld:
                    failure = ": ".join(filter(None, [places[result.index // n], result.failure]))
                    if len(checked) * n > 1:
                        notify(failure)
                yield result

        withheld = file.write(reported(), self.settings.batch_size) if file else _print(reported(), format_, table)
        if table and self.out and lines:
            table.write(self.out, lines)
            lines.unlink()
        if withheld:
            some = f"{withheld:,} of {len(checked) * n:,} texts are left out, as no draft met their request; see above."
            raise PromptDiffusionError(failure if failure and len(checked) * n == 1 else some)

    def _load(self, source: OurSource | RivalSource, runtime: Runtime) -> None:
        source.load(runtime, self.backbone, self.embedder)
        source.steer(self.steers)

    def _table(self, n: int) -> TextTable | None:
        """A file is what its name says. JSON Lines keeps its seeds and requests, unless there are columns to keep."""
        suffix = self.out.suffix.lower() if self.out else ""
        is_named = suffix in SUFFIXES and suffix != ".jsonl"
        if is_named and self.format_:
            raise PromptDiffusionError(f"{self.out} is a table, by its name; leave out --format, or rename it.")
        if not is_named and (self.records is None or self.format_):
            return None
        if self.out:
            check_suffix(self.out)
        rows = self.edited_rows or range(len(self.records.rows) if self.records else 0)
        return TextTable(self.records, n, rows, is_edit=self.edited_rows is not None)

    def _lines_beside(self, out: Path) -> Path:
        """A table cannot grow a batch at a time, so its texts wait in this file."""
        if not out.parent.is_dir() or out.is_dir():
            raise PromptDiffusionError(f"Cannot write {out}; give --out a plain file in a folder that exists.")
        if out.exists() and not self.force:
            raise PromptDiffusionError(f"{out} already exists; choose another --out, or replace it with --force.")
        return out.with_name(out.name + ".texts")


def _noting(places: Spool[str], requests: Iterable[tuple[str, RequestLike]]) -> Iterator[tuple[str, RequestLike]]:
    for place, request in requests:
        places.append(place)
        yield place, request


def _print(results: Iterable[Result], format_: str, table: TextTable | None) -> int:
    """Returns how many texts were withheld."""
    withheld, lines = 0, Spool[dict[str, object]]()
    for result in results:
        withheld += result.is_withheld
        if table:
            lines.append(as_line(result))
        else:
            sys.stdout.buffer.write(format_lines([result], format_))
            sys.stdout.flush()
    if table:
        sys.stdout.buffer.write(table.as_csv(lines).encode())
    return withheld
