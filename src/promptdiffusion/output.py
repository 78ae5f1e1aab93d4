"""Results as lines, and a file of them that survives an interruption."""

import hashlib
import json
import os
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import BaseModel, ValidationError

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.files import read_text, sole_writer, write_text
from promptdiffusion.pipeline import new_seed
from promptdiffusion.request import Result


def choose_format(given: str | None, out: Path | None) -> str:
    chosen = (given or ("jsonl" if out and out.suffix.lower() == ".jsonl" else "text")).lower()
    if chosen not in ("text", "jsonl"):
        raise PromptDiffusionError(f"Unknown format {given!r}; use text or jsonl.")
    return chosen


def format_lines(results: Iterable[Result], format_: str) -> bytes:
    return "".join((_as_text if format_ == "text" else _as_json)(result) + "\n" for result in results).encode()


def _as_text(result: Result) -> str:
    """No text holds a tab."""
    return f"{result.text}\tMISSES {'; '.join(result.misses)}" if result.misses else result.text


def _as_json(result: Result) -> str:
    return json.dumps(as_line(result), ensure_ascii=False)


def as_line(result: Result) -> dict[str, object]:
    line = {"text": result.text, "seed": result.seed, "request": result.request.model_dump(exclude_defaults=True)}
    return line | {"misses": result.misses} if result.misses else line


class Position(BaseModel):
    """How far a run has safely come. Bytes past `size` belong to a batch that was cut short."""

    run: dict[str, str]
    seed: int
    next_index: int = 0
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
        digests = {name: hashlib.sha256(repr(value).encode()).hexdigest() for name, value in run.items()}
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
        lines = self._written(self._position).splitlines()
        return {line.decode().split("\t")[0] if self._format == "text" else json.loads(line)["text"] for line in lines}

    def write(self, batches: Iterable[tuple[int, list[Result]]]) -> None:
        position = self._position
        with sole_writer(self._path):
            write_text(self._position_path, position.model_dump_json())
            with self._path.open("ab") as file:
                file.truncate(position.size)
                for next_index, results in batches:
                    lines = format_lines(results, self._format)
                    position.size += file.write(lines)
                    position.next_index, position.checksum = next_index, zlib.crc32(lines, position.checksum)
                    file.flush()
                    os.fsync(file.fileno())
                    write_text(self._position_path, position.model_dump_json())
            self._position_path.unlink()

    def _written(self, position: Position) -> bytes:
        return self._path.read_bytes()[: position.size] if position.size and self._path.exists() else b""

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
                f"Cannot resume {self._path}: the {' and '.join(changed)} changed; repeat the first command, "
                f"or {restart}."
            )
        if zlib.crc32(self._written(position)) != position.checksum:
            raise PromptDiffusionError(f"{self._path} was edited or has lost lines since the run stopped; {restart}.")
        return position
