"""Rasa's `nlu.yml`: examples under intents, with their entities marked in the text."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.scalarstring import LiteralScalarString

from promptdiffusion.data.entities import parts_of
from promptdiffusion.data.tables.table import Table
from promptdiffusion.errors import PromptDiffusionError

KIND = "Rasa's YAML"
SUFFIXES = (".yml", ".yaml")
_MARKED = re.compile(r"\[([^][]+)\](?:\(([^:)]+)(?::([^)]+))?\)|(\{[^}]*\}|\[\{.*?\}\]))")


class Example(NamedTuple):
    text: str
    intent: str
    spans: Sequence[Any]
    metadata: dict[str, Any]


def read_rasa(path: Path, content: str) -> Table:
    try:
        document = YAML().load(content)
    except (YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or "it cannot be read"
        raise PromptDiffusionError(
            f"{path}{f' line {mark.line + 1}' if mark else ''} is not YAML ({cause}); mend it."
        ) from None
    if not (isinstance(document, dict) and isinstance(document.get("nlu"), list)):
        raise PromptDiffusionError(f"{path} has no list under 'nlu'; give Rasa's nlu.yml, or a table such as CSV.")
    rows: list[Sequence[Any]] = []
    lines = []
    for block in (block for block in document["nlu"] if isinstance(block, dict) and "intent" in block):
        for line, marked, is_generated in _examples(block, path):
            text, spans = _unmarked(marked, f"{path} line {line}")
            rows.append([text, str(block["intent"]), spans, is_generated])
            lines.append(line)
    columns = ["text", "intent", "entities", *["generated"] * any(row[-1] for row in rows)]
    return Table(str(path), KIND, columns, [row[: len(columns)] for row in rows], lines, "line", document=content)


def write_rasa(path: Path, examples: Sequence[Example], document: str = "") -> None:
    """The examples follow all that `document` holds, with its comments, synonyms and responses."""
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 100_000
    whole = yaml.load(document or 'version: "3.1"\nnlu:\n')
    whole["nlu"] = whole["nlu"] or []
    for (is_new, intent), own in groupby(sorted(examples, key=_block), _block):
        listed = [{"text": LiteralScalarString(_marked(one) + "\n"), "metadata": one.metadata} for one in own]
        lines = LiteralScalarString("".join(f"- {one['text']}" for one in listed))
        whole["nlu"].append({"intent": intent, "examples": listed if is_new else lines})
    yaml.dump(whole, path)


def _block(example: Example) -> tuple[bool, str]:
    return bool(example.metadata), example.intent


def _examples(block: Any, path: Path) -> Iterator[tuple[int, str, bool]]:
    """They are the lines of one string or, where they have metadata, a list."""
    examples = block.get("examples") or ""
    if isinstance(examples, str):
        for line, example in enumerate(examples.splitlines(), block.lc.data.get("examples", [0])[0] + 2):
            if example.strip() and not example.lstrip().startswith("-"):
                raise PromptDiffusionError(f"{path} line {line} is no example; start it with '- '.")
            if example.strip():
                yield line, example.strip()[1:].strip(), False
        return
    for number, item in enumerate(examples if isinstance(examples, list) else [None]):
        text, metadata = (item.get("text"), item.get("metadata")) if isinstance(item, dict) else (item, None)
        if not isinstance(text, str):
            raise PromptDiffusionError(
                f"{path} line {block.lc.line + 1} has an example that is no text; write 'examples: |'."
            )
        yield examples.lc.item(number)[0] + 1, text.strip(), isinstance(metadata, dict) and "generated" in metadata


def _unmarked(marked: str, place: str) -> tuple[str, list[dict[str, Any]]]:
    text, spans, end = "", [], 0
    for match in _MARKED.finditer(marked):
        text, end = text + marked[end : match.start()] + match[1], match.end()
        try:
            keys = (
                json.loads(match[4]) if match[4] else {"entity": match[2]} | ({"value": match[3]} if match[3] else {})
            )
        except ValueError:
            keys = None
        if not (isinstance(keys, dict) and "entity" in keys):
            raise PromptDiffusionError(f"{place} does not give {match[1]!r} one entity; write [{match[1]}](name).")
        spans.append(keys | {"start": len(text) - len(match[1]), "end": len(text)})
    return text + marked[end:], spans


def _marked(example: Example) -> str:
    text = example.text
    if _MARKED.search(text) or not example.intent:
        cause = "would be read as having an entity" if example.intent else "has no label"
        raise PromptDiffusionError(f"The text {text[:60]!r} {cause}, so Rasa's format cannot hold it; write .jsonl.")
    parsed = [(parts, span) for span in example.spans if (parts := parts_of(span))]
    for (start, end, slot), span in sorted(parsed, key=lambda own: own[0], reverse=True):
        value, keys = text[start:end], span if isinstance(span, dict) else {}
        more = {key: keys[key] for key in ("role", "group", "value") if keys.get(key) not in (None, value)}
        mark = (
            json.dumps({"entity": slot} | more, ensure_ascii=False) if more or re.search("[:)]", slot) else f"({slot})"
        )
        text = f"{text[:start]}[{value}]{mark}{text[end:]}"
    return " ".join(text.split())
