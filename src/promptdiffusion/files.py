"""Reading text files, and writing files that are never seen half-written."""

import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from promptdiffusion.errors import PromptDiffusionError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise PromptDiffusionError(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    except OSError as error:
        raise PromptDiffusionError(f"Cannot read {path}: {error.strerror}; check the path.") from None


def json_lines(path: Path) -> Iterator[tuple[str, Any]]:
    """Where each line that is not blank stands, and its value."""
    return ((f"{path} line {number}", value) for number, value in parse_json_lines(read_text(path), path))


def parse_json_lines(content: str, path: Path) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(io.StringIO(content, newline=None), 1):
        try:
            yield from [(number, json.loads(line))] if line.strip() else []
        except (ValueError, RecursionError) as error:
            cause = f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else "too large"
            raise PromptDiffusionError(
                f"{path} line {number} is not JSON ({cause}); write one JSON object a line."
            ) from None


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` only if the block succeeds."""
    partial = path.with_name(path.name + ".partial")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8")


@contextmanager
def sole_writer(destination: Path) -> Iterator[None]:
    """Refuse a second process that writes to the same destination."""
    lock_path = destination.with_name(f".{destination.name}.promptdiffusion-lock")
    lock = FileLock(lock_path, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise PromptDiffusionError(
            f"Another run is writing {destination}; wait for it or choose another --out."
        ) from None
    try:
        yield
    finally:
        lock.release()
        lock_path.unlink(missing_ok=True)


def cache_folder() -> Path:
    """Where downloaded corpora and the perplexity teacher are kept."""
    return Path(os.environ.get("PROMPTDIFFUSION_CACHE") or Path.home() / ".cache" / "promptdiffusion")
