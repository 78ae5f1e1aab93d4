"""Reading text files, and writing files that are never seen half-written."""

import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from filelock import FileLock, Timeout

from promptdiffusion.errors import PromptDiffusionError


def read_text(path: Path) -> str:
    with _opened(path) as file:
        return file.read()


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise PromptDiffusionError(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    except OSError as error:
        raise PromptDiffusionError(f"Cannot read {path}: {error.strerror}; check the path.") from None


def json_lines(path: Path) -> Iterator[tuple[str, Any]]:
    """Where each value of JSON Lines or of a JSON array stands, and the value. Only an array is read whole."""
    with _opened(path) as file:
        filled = ((number, line) for number, line in enumerate(file, 1) if line.strip())
        for count, (number, line) in enumerate(filled):
            if not count and (line.lstrip().startswith("[") or line.strip() == "{"):
                unit, values = parse_json("\n" * (number - 1) + line + file.read(), path)
                yield from ((f"{path} {unit} {own}", value) for own, value in values)
            else:
                yield f"{path} line {number}", _loads(line, path, number)


def parse_json(content: str, path: Path) -> tuple[str, list[tuple[int, Any]]]:
    """Numbered values, and what the numbers count: the "line" of JSON Lines, or the "item" of an array."""
    lines = [(number, line) for number, line in enumerate(io.StringIO(content, newline=None), 1) if line.strip()]
    first = lines[0][1].strip() if lines else ""
    is_array = first.startswith("[") and (len(lines) == 1 or not first.endswith("]"))
    if is_array or first == "{":  # one value, which may be spread over lines
        whole = _loads(content, path)
        return ("item", list(enumerate(whole, 1))) if is_array else ("line", [(lines[0][0], whole)])
    return "line", [(number, _loads(line, path, number)) for number, line in lines]


def _loads(text: str, path: Path, line: int | None = None) -> Any:
    place = f"{path} line {line}" if line else str(path)

    def as_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise PromptDiffusionError(
                    f"{place} has the key {key!r:.60} twice in one object, as {found[key]!r:.60} and as "
                    f"{value!r:.60}; keep one."
                )
            found[key] = value
        return found

    try:
        return json.loads(text, object_pairs_hook=as_object)
    except PromptDiffusionError:  # it is a ValueError too
        raise
    except json.JSONDecodeError as error:
        place, cause = f"{path} line {line or error.lineno}", f"{error.msg} at column {error.colno}"
    except (ValueError, RecursionError):
        cause = "too large"
    raise PromptDiffusionError(f"{place} is not JSON ({cause}); write one JSON object a line, or one array of them.")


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
