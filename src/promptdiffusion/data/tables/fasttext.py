"""fastText's lines: a text with its labels, each written as `__label__name`."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from promptdiffusion.data.tables.table import Table
from promptdiffusion.errors import PromptDiffusionError

KIND = "fastText lines"
SUFFIXES = (".train", ".valid", ".test", ".ft")
_LABEL = re.compile(r"(?<!\S)__label__(\S+)\s*")


def is_fasttext(content: str) -> bool:
    lines = [line for line in content[:20_000].splitlines() if line.strip()]
    return 2 * sum(bool(_LABEL.search(line)) for line in lines) > len(lines)


def read_fasttext(path: Path, content: str) -> Table:
    lines = {number: line for number, line in enumerate(content.split("\n"), 1) if line.strip()}
    found = [(_LABEL.sub("", line).strip(), _LABEL.findall(line)) for line in lines.values()]
    has_lists = any(labels[1:] for _, labels in found)
    rows: list[Sequence[object]] = [[text, labels if has_lists else "".join(labels)] for text, labels in found]
    return Table(str(path), KIND, ["text", "label"], rows, list(lines), "line")


def write_fasttext(path: Path, rows: Iterable[tuple[str, Sequence[str]]]) -> None:
    """The format has no quoting, so a space in a label becomes an underscore."""
    with path.open("w", encoding="utf-8") as file:
        for text, labels in rows:
            if _LABEL.search(text):
                raise PromptDiffusionError(f"fastText would find a label in the text {text[:60]!r}; write .jsonl.")
            print(*("__label__" + "_".join(label.split()) for label in labels), *text.split(), file=file)
