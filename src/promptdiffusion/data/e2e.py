"""The E2E restaurant corpus (Novikova, Dušek and Rieser 2017) and the control targets of Li et al. 2022."""

import json
import re
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from promptdiffusion.data.corpus import LabelledText, corpus_file, squeeze
from promptdiffusion.data.downloads import Source, download
from promptdiffusion.data.tables.reading import read_columns
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.files import cache_folder, read_text
from promptdiffusion.metrics.matching import ends_sentence, states_value

T = TypeVar("T")

YES_NO_FIELD = "familyFriendly"
HELD_OUT_ONE_IN = 20

_CORPUS = "https://raw.githubusercontent.com/tuetschek/e2e-dataset/ab0d967/"
_TARGETS = "https://raw.githubusercontent.com/XiangLi1999/Diffusion-LM/759889d/datasets/control_target/"
SOURCES = {
    "trainset.csv": Source(
        _CORPUS + "trainset.csv", "f27d48df45815288ab15619d47a79028c300fbb7f42e373668aba0b98c1d57c6"
    ),
    "devset.csv": Source(_CORPUS + "devset.csv", "fc26b78cdb849c80545f513b223d1e051138b43882eeb79e3eb153e689c864f9"),
    "testset_w_refs.csv": Source(
        _CORPUS + "testset_w_refs.csv", "edc8db685e39bb9824d5bd70c18b1c9b0412d14b527aa960e2d1c8251ee15ccd"
    ),
    "targets_semantic.jsonl": Source(
        _TARGETS + "target_attribute.json", "04fc47af7a647053abfd3a7a1f2ad2c1362771fc374beb2db3e74980484921b8"
    ),
    "targets_pos.jsonl": Source(
        _TARGETS + "target_pos.json", "e9ac99e4da961726b11e6aa6e11c2de941279d48650c1491a9c505732f8a442f", 50
    ),
}
_TARGET_FIELDS = {"Type": "eatType", "price": "priceRange", "family friendly": YES_NO_FIELD}
_SLOT = re.compile(r"\s*([^\[\],]+?)\s*\[([^\[\]]+)\]\s*,?")
_MENTIONS_FAMILIES = re.compile(r"famil|child|kid|adult", re.IGNORECASE)


def label(text: str, record: dict[str, str], *, is_variant: bool = False) -> LabelledText:
    """A value is stated if it stands word for word; a yes or no, if the text speaks of families at all."""
    stated = {
        field: value
        for field, value in record.items()
        if (_MENTIONS_FAMILIES.search(text) if field == YES_NO_FIELD else states_value(text, value))
    }
    return LabelledText(text, record, stated, is_variant, E2E.domain)


class E2E:
    """The corpus from a folder or, with none given, from its makers."""

    name, domain = "e2e", "restaurants"
    credit = (
        "E2E: restaurant descriptions written by crowd workers, collected by Novikova, Dušek and Rieser (2017), "
        "under CC BY-SA 4.0."
    )

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder / "e2e" if folder and (folder / "e2e").is_dir() else folder

    @property
    def train(self) -> list[LabelledText]:
        return self._training_split[0]

    @property
    def held_out(self) -> list[LabelledText]:
        """Texts of the training file that no model trains on. Unlike dev and test, they cover every value."""
        return self._training_split[1]

    @cached_property
    def dev(self) -> list[LabelledText]:
        return [with_full_stop(row) for row in self.rows("devset.csv")]

    def tgen_outputs(self) -> list[LabelledText]:
        """The E2E challenge's baseline on the test set, if the folder has it. It checks our BLEU."""
        name = "tgen_outputs.tsv"
        return self.rows(name, "output") if self._folder and (self._folder / name).exists() else []

    def rows(self, name: str, text_column: str = "ref") -> list[LabelledText]:
        """A file's texts as they were written, but for spacing."""
        path, rows = self._path(name), []
        for place, (slots, text) in read_columns(path, ("mr", text_column)):
            if not (text and slots) or _SLOT.sub("", slots):
                raise PromptDiffusionError(
                    f"{place}: expected a record such as name[Zizzi] and a text; mend or remove it."
                )
            record = {field: value.strip() for field, value in _SLOT.findall(slots)}
            rows.append(label(text, record))
        if not rows:
            raise PromptDiffusionError(f"{path} has no rows below its header; use the corpus's own file.")
        return rows

    def semantic_targets(self) -> list[tuple[str, str]]:
        """Each target's field and value, spelt as the corpus spells them."""

        def parse(tokens: list[str]) -> tuple[str, str]:
            field, value = " ".join(tokens).split(" : ")
            return _TARGET_FIELDS.get(field, field), value.replace("£ ", "£").replace(" - ", "-")

        return self._json_lines("targets_semantic.jsonl", parse)

    def pos_sentences(self) -> list[str]:
        """The sentences behind the POS targets. Their tags come from an older tagger, so are not used."""

        def parse(target: dict[str, list[str]]) -> str:
            spaced = " ".join(word for word in target["words_"] if word not in ("START", "END", "\n"))
            return re.sub(r" (?=[.,;:!?]|'s|'re|'ll|n't|-)|(?<=[-£]) ", "", spaced)

        return self._json_lines("targets_pos.jsonl", parse)

    @cached_property
    def _training_split(self) -> tuple[list[LabelledText], list[LabelledText]]:
        # The POS targets are sentences of the training file: a model must not have seen them.
        has_targets = self._folder is None or (self._folder / "targets_pos.jsonl").exists()
        targets = {squeeze(sentence) for sentence in self.pos_sentences()} if has_targets else set()
        train: list[LabelledText] = []
        held_out: list[LabelledText] = []
        for row in self.rows("trainset.csv"):
            key = squeeze(row.text)
            is_held_out = key in targets or zlib.crc32(key.encode()) % HELD_OUT_ONE_IN == 0
            (held_out if is_held_out else train).append(with_full_stop(row))
        return train, held_out

    def _path(self, name: str) -> Path:
        if self._folder is None:
            return download(SOURCES[name], cache_folder() / "e2e" / name)
        return corpus_file(self._folder, self.name, name)

    def _json_lines(self, name: str, parse: Callable[[Any], T]) -> list[T]:
        path, parsed = self._path(name), []
        for number, line in enumerate(read_text(path).split("\n"), 1):
            try:
                parsed += [parse(json.loads(line))] if line.strip() else []
            except (ValueError, KeyError, TypeError):
                raise PromptDiffusionError(
                    f"{path} line {number} is not a control target; use the published file."
                ) from None
        if not parsed:
            raise PromptDiffusionError(f"{path} holds no control targets; use the published file.")
        return parsed


def with_full_stop(row: LabelledText) -> LabelledText:
    """One text in nine lacks it, and a model would learn to leave it off."""
    if ends_sentence(row.text):
        return row
    return replace(row, text=row.text.rstrip(" ,;:") + ".")
