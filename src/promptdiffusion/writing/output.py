"""Results as lines, and a file of them that survives an interruption."""

import hashlib
import json
import os
import zlib
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.files import read_text, sole_writer, write_text
from promptdiffusion.request import Result
from promptdiffusion.seeds import new_seed
from promptdiffusion.writing.spool import Spool


def choose_format(given: str | None, out: Path | None) -> str:
    chosen = (given or ("jsonl" if out and out.suffix.lower() == ".jsonl" else "text")).lower()
    if chosen not in ("text", "jsonl"):
        raise PromptDiffusionError(f"Unknown format {given!r}; use text or jsonl.")
    return chosen


def format_lines(results: Iterable[Result], format_: str) -> bytes:
    as_one = _as_text if format_ == "text" else _as_json
    return "".join(as_one(result) + "\n" for result in results if not result.is_withheld).encode()


def _as_text(result: Result) -> str:
    return "\t".join(filter(None, [result.text, mark_of(_marks(result))]))


def mark_of(line: Mapping[str, Any]) -> str:
    """What a reader must know of a result: that an edit gave its source back, or what a text still misses."""
    misses = f" MISSES {'; '.join(line['misses'])}" if "misses" in line else ""
    return ("UNCHANGED" * ("unchanged" in line) + misses).strip()


def _as_json(result: Result) -> str:
    return json.dumps(as_line(result), ensure_ascii=False)


def as_line(result: Result) -> dict[str, object]:
    line = {"text": result.text, "seed": result.seed, "request": result.request.model_dump(exclude_defaults=True)}
    return line | {"run_seed": result.run_seed, "index": result.index} | _marks(result)


def _marks(result: Result) -> dict[str, object]:
    marks = {"unchanged": result.is_unchanged and result.request.strength != 0, "misses": result.misses}
    return {name: mark for name, mark in marks.items() if mark}


def _in_batches(results: Iterable[Result], size: int) -> Iterator[tuple[int, list[Result]]]:
    """Each batch as soon as it is known to be whole, with the index that the next starts at."""
    batch: list[Result] = []
    for result in results:
        if batch and result.index // size > batch[0].index // size:  # its last text was left out as a duplicate
            yield result.index // size * size, batch
            batch = []
        batch.append(result)
        if (result.index + 1) % size == 0:
            yield result.index + 1, batch
            batch = []
    if batch:
        yield (batch[0].index // size + 1) * size, batch


def _digest(value: object) -> str:
    digest = hashlib.sha256()
    for part in value if isinstance(value, Spool) else [value]:
        digest.update(repr(part).encode())
    return digest.hexdigest()


class Position(BaseModel):
    """How far a run has safely come. Bytes past `size` belong to a batch that was cut short."""

    run: dict[str, str]
    seed: int
    next_index: int = 0
    withheld: int = 0
    size: int = 0
    checksum: int = 0  # CRC-32 of the first `size` bytes


class OutputFile:
    """Until the run ends, its position lies beside the file, in `FILE.resume`."""

    def __init__(
        self,
        path: Path,
        format_: str,
        run: Mapping[str, object],
        seed: int | None,
        *,
        resume: bool,
        force: bool,
    ) -> None:
        self._path, self._format = path, format_
        self._position_path = path.with_name(path.name + ".resume")
        digests = {name: _digest(value) for name, value in run.items()}
        if not path.parent.is_dir() or (path.exists() and not path.is_file()):
            raise PromptDiffusionError(f"Cannot write {path}; give --out a plain file in a folder that exists.")
        if resume:
            self._position = self._saved_position(digests, seed)
        elif path.exists() and not force:
            remedy = "continue it with --resume" if self._position_path.exists() else "choose another --out"
            raise PromptDiffusionError(f"{path} already exists; {remedy}, or replace it with --force.")
        else:
            self._position = Position(run=digests, seed=new_seed() if seed is None else seed)
        self.seed, self.start = self._position.seed, self._position.next_index

    def texts(self) -> set[str]:
        """The texts that an earlier attempt wrote."""
        lines = (line.removesuffix(b"\n") for line in self._written(self._position))
        return {line.decode().split("\t")[0] if self._format == "text" else json.loads(line)["text"] for line in lines}

    def write(self, results: Iterable[Result], batch_size: int) -> int:
        """Returns how many texts were withheld, in this attempt and in earlier ones."""
        position = self._position
        with sole_writer(self._path):
            write_text(self._position_path, position.model_dump_json())
            with self._path.open("ab") as file:
                file.truncate(position.size)
                for next_index, batch in _in_batches(results, batch_size):
                    lines = format_lines(batch, self._format)
                    position.size += file.write(lines)
                    position.next_index, position.checksum = next_index, zlib.crc32(lines, position.checksum)
                    position.withheld += sum(result.is_withheld for result in batch)
                    file.flush()
                    os.fsync(file.fileno())
                    write_text(self._position_path, position.model_dump_json())
            self._position_path.unlink()
        return position.withheld

    def _written(self, position: Position) -> Iterator[bytes]:
        """Line by line, as the file may be larger than memory."""
        if (left := position.size) and self._path.exists():
            with self._path.open("rb") as file:
                while line := file.readline(left):
                    left -= len(line)
                    yield line

    def _saved_position(self, digests: dict[str, str], seed: int | None) -> Position:
        if not self._position_path.exists():
            state = "is complete, or another program wrote it" if self._path.exists() else "does not exist"
            raise PromptDiffusionError(f"Nothing to resume: {self._path} {state}; leave out --resume to start anew.")
        restart = "start again with --force in place of --resume"
        try:
            position = Position.model_validate_json(read_text(self._position_path))
        except ValidationError:
            raise PromptDiffusionError(f"{self._position_path} is damaged; {restart}.") from None
        changed = [name for name, digest in digests.items() if position.run.get(name) != digest]
        changed += ["seed"] * (seed not in (None, position.seed))
        if changed:
            raise PromptDiffusionError(
                f"Cannot resume {self._path}: the {' and '.join(changed)} changed, or promptdiffusion was upgraded; "
                f"repeat the first command, or {restart}."
            )
        if reduce(lambda so_far, line: zlib.crc32(line, so_far), self._written(position), 0) != position.checksum:
            raise PromptDiffusionError(f"{self._path} was edited or has lost lines since the run stopped; {restart}.")
        return position
