"""Files of a system's texts: those that a benchmark writes, and anyone's to be scored."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from promptdiffusion.data.tables.reading import read_columns
from promptdiffusion.data.tables.table import as_cell, column_key
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.files import json_lines, write_text
from promptdiffusion.request import MAX_EXAMPLE_CHARACTERS, Request
from promptdiffusion.seeds import derive_seed

MAX_SAMPLES = 50_000
_NAME = re.compile(r"<\w+ text [0-9a-f]{12}>")


@dataclass(frozen=True)
class Sample:
    place: str
    text: str
    request: Request
    label: str

    def value_of(self, field: str) -> str:
        return next((v for name, v in self.request.attributes.items() if name.casefold() == field.casefold()), "")


class TextNames:
    """In a sample file a corpus's text goes by a name, so that the file can be shared where the corpus cannot."""

    def __init__(self, corpus: str, texts: Sequence[str]) -> None:
        self._names = {text: f"<{corpus} text {derive_seed(text):012x}>" for text in texts}
        self._texts = {name: text for text, name in self._names.items()}

    def hide(self, request: Request) -> Request:
        return _swapped(request, self._names)

    def restore(self, request: Request, place: str) -> Request:
        for name in request.texts:
            if self._lacks(name):
                raise PromptDiffusionError(f"{place}: {name} is not among these texts; check --corpus and --split.")
        return _swapped(request, self._texts)

    def with_known_examples(self, request: Request) -> Request:
        """Restored, less the examples that the split lacks here: IMDB's differs a little between kinds of CPU."""
        known = tuple(name for name in request.examples if not self._lacks(name))
        return self.restore(request.model_copy(update={"examples": known}), "A sample")

    def _lacks(self, name: str) -> bool:
        return bool(_NAME.fullmatch(name)) and name not in self._texts


def _swapped(request: Request, swaps: dict[str, str]) -> Request:
    like, edit = (swaps.get(text or "", text) for text in (request.like, request.edit))
    examples = tuple(swaps.get(example, example) for example in request.examples)
    return request.model_copy(update={"like": like, "edit": edit, "examples": examples})


def write_samples(
    out: Path,
    system: str,
    task: str,
    texts: Sequence[str],
    seeds: Sequence[int],
    requests: Sequence[Request],
    labels: Sequence[str] = (),
) -> None:
    """Lines as `generate` writes them, with the label that each text is judged by, if any."""
    lines = []
    for row, (text, seed, request) in enumerate(zip(texts, seeds, requests, strict=True)):
        line = {"text": text, "seed": seed, "request": request.model_dump(exclude_defaults=True)}
        lines.append(json.dumps(line | ({"label": labels[row]} if labels else {}), ensure_ascii=False) + "\n")
    (out / "samples" / system).mkdir(parents=True, exist_ok=True)
    write_text(out / "samples" / system / f"{task}.jsonl", "".join(lines))


def read_samples(path: Path, text_column: str, label_column: str) -> list[Sample]:
    """JSON objects with a text and its request or label, or a table with a text and a label column."""
    if path.suffix.lower() in (".jsonl", ".json"):
        samples = read_lines(path, text_column, label_column)
    else:
        rows = read_columns(path, (text_column, label_column))
        samples = [Sample(place, text, Request(), label) for place, (text, label) in rows]
    if not 2 <= len(samples) <= MAX_SAMPLES:
        raise PromptDiffusionError(f"{path} holds {len(samples):,} samples; give 2 to {MAX_SAMPLES:,}.")
    for sample in samples:
        if not 0 < len(sample.text) <= MAX_EXAMPLE_CHARACTERS:
            raise PromptDiffusionError(
                f"{sample.place}: the text is empty or too long; give 1 to {MAX_EXAMPLE_CHARACTERS:,} characters."
            )
    return samples


def read_lines(path: Path, text_column: str, label_column: str) -> list[Sample]:
    return [_from_line(place, line, text_column, label_column) for place, line in json_lines(path)]


def _from_line(place: str, line: object, text_column: str, label_column: str) -> Sample:
    if not isinstance(line, dict):
        raise PromptDiffusionError(f'{place} is not an object; write it as {{"{text_column}": "..."}}.')
    cells = {column_key(key): value for key, value in line.items()}
    if column_key(text_column) not in cells:
        raise PromptDiffusionError(
            f"{place} has no key {text_column!r}; name the one that holds it with --text-column."
        )
    text, request, label = (cells.get(column_key(name)) for name in (text_column, "request", label_column))
    text, label = as_cell(place, text), as_cell(place, label)
    try:
        return Sample(place, text, Request.parse(request or {}), label)
    except PromptDiffusionError as error:
        raise PromptDiffusionError(f"{place}: {error}") from None
