"""Running a job on what its boxes hold, and what there then is to show."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

import torch

from promptdiffusion.data.own_table import Reading
from promptdiffusion.data.tables.writing import delimited_lines
from promptdiffusion.errors import PromptDiffusionError, UnmetRequestError
from promptdiffusion.playground import plan_map
from promptdiffusion.playground.growing import Grown, grow
from promptdiffusion.playground.rendering import data_url
from promptdiffusion.playground.service import MAX_TEXTS, Service
from promptdiffusion.progress import notify
from promptdiffusion.request import Request, Result, blend_requests
from promptdiffusion.writing.output import as_line, format_lines, mark_of

Values = dict[str, Any]  # by the keys of the boxes that are not empty


class Answer(NamedTuple):
    template: str
    shown: dict[str, Any]
    grown: Grown | None = None  # it is kept for the visitor, until the rows are reviewed


def write(service: Service, values: Values, seed: int) -> Answer:
    count, may_invent = values.pop("count"), values.pop("invent", False)
    request = values | {"only": False if may_invent else None}
    try:
        results = service.generate([request], count, seed, verify=True, unique=True)
    except UnmetRequestError as error:
        if not (results := error.results):
            raise
        notify(f"Some texts are left out. {str(error).partition(': ')[2]}")
    return _texts(service, results)


def blend(service: Service, values: Values, seed: int) -> Answer:
    if not 3 <= values["count"] <= MAX_TEXTS:
        raise PromptDiffusionError(f"count: a blend has 3 to {MAX_TEXTS} texts, with yours at its ends.")
    requests = blend_requests(values["like"], values["towards"], values["count"])
    return _texts(service, service.generate(requests, 1, seed, verify=True))


def watch(service: Service, values: Values, seed: int) -> Answer:
    steps = service.watch(values, seed)
    places = service.plan_map.places(torch.stack([step.plan for step in steps]))
    fixed = {"examples": plan_map.EXAMPLES, "names": plan_map.NAMES}
    return Answer("watch.html", {"steps": [*zip(steps, places, strict=True)]} | fixed)


def grow_table(service: Service, values: Values, seed: int) -> Answer:
    named = [values["label_column"]] if "label_column" in values else None
    reading = Reading(text_column=values.get("text_column"), label_columns=() if values["no_labels"] else named)
    grown = grow(service.augment, values["table"], reading, values["count"], seed)
    own = grown.own
    rows = [
        {
            "text": row.cells[own.text_column],
            "label": ", ".join(str(row.cells[at]) for at in own.label_columns.values() if row.cells[at] is not None),
            "source": row.source_row and own.table.rows[row.source_row - 1][own.text_column],
        }
        for row in grown.new
    ]
    return Answer("review.html", {"rows": rows}, grown)


def _texts(service: Service, results: Sequence[Result]) -> Answer:
    marks = [mark_of(as_line(result)) for result in results]
    table = [[result.text, result.run_seed, mark] for result, mark in zip(results, marks, strict=True)]
    files = {
        # Without the byte-order mark, Excel garbles accents.
        "CSV": ("texts.csv", data_url(delimited_lines(["text", "seed", "note"], table).encode("utf-8-sig"))),
        "JSON lines": ("texts.jsonl", data_url(format_lines(results, "jsonl"))),
    }
    texts = [(result, _runs(result.request, result.text)) for result in results]
    prompt = service.prompt(results[len(results) // 2].request)
    return Answer("texts.html", {"texts": texts, "files": files, "prompt": prompt})


def _runs(request: Request, text: str) -> list[tuple[str, str]]:
    runs = marked_changes(request.edit or request.fill or text, text)
    return [(words, kind) for words, kind in runs if not (request.fill and kind == "del")]


def marked_changes(before: str, after: str) -> list[tuple[str, str]]:
    """Runs of words, each with the HTML tag for being kept, removed or added."""
    old, new = (re.findall(r"\s*(?:\w+|\S)", " " + text) for text in (before, after))
    runs: list[tuple[str, str]] = []
    for kind, old_start, old_end, start, end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        gone, written = "".join(old[old_start:old_end]), "".join(new[start:end])
        runs += [(written, "span")] if kind == "equal" else [(gone, "del"), (written, "ins")]
    return [run for run in runs if run[0]]
