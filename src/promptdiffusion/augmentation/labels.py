"""What is known of each label: its rows, and what its name or description says."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from promptdiffusion.data.corpus import spread
from promptdiffusion.data.entities import Entity
from promptdiffusion.data.own_table import Label
from promptdiffusion.metrics.overlap import words

STEM_LETTERS = 5
MOST_ROWS = 200  # of a label, to find its centre
NAME_SHARE = 0.5  # of a label's centre; its rows have the rest
TELLING = 0.2  # how far names must sort the rows beyond chance, on the way to sorting all
SPOKEN_SHARE = 0.2  # of the rows, that must use a word of their label's name

Embed = Callable[[Sequence[str]], np.ndarray]


@dataclass(frozen=True)
class Source:
    """A text to write new ones from."""

    text: str
    label: Label
    row: int | None = None  # of the table; a label with no rows starts from its name, with no text
    entities: Sequence[Entity] = ()


class Labels:
    def __init__(self, rows: Sequence[Source], descriptions: Mapping[Label, str], embed: Embed) -> None:
        """`descriptions` may add labels that have no rows. An empty one leaves the name to speak."""
        self.rows: dict[Label, list[Source]] = {label: [] for label in descriptions}
        for row in rows:
            self.rows.setdefault(row.label, []).append(row)
        self.embed, self._descriptions = embed, descriptions
        self.names = {label: in_words(" ".join(value for _, value in label)) for label in self.rows}

    @cached_property
    def samples(self) -> dict[Label, list[str]]:
        return {label: [row.text for row in spread(own, MOST_ROWS)] for label, own in self.rows.items()}

    @cached_property
    def meanings(self) -> dict[Label, str]:
        """Each label's description, or else its name, unless the table's names say little about its rows."""
        is_telling = self._names_sort_the_rows()
        return {
            label: self._descriptions.get(label) or self.names[label] * (is_telling or not own)
            for label, own in self.rows.items()
        }

    @cached_property
    def are_spoken(self) -> bool:
        """Whether texts use their label's words, as a request for a `refund` does and a `positive` review does not."""
        uses = [bool(stems(self.names[label]) & stems(text)) for label, own in self.samples.items() for text in own]
        return sum(uses) >= SPOKEN_SHARE * len(uses)

    def centres(self, embed: Embed) -> dict[Label, np.ndarray]:
        """Between a label's rows and its meaning. With few rows, the meaning knows parts of it that they miss."""
        centres = {}
        for label, texts in self.samples.items():
            parts = [unit(embed(own).mean(0)) for own in (texts, [*filter(None, [self.meanings[label]])]) if own]
            centres[label] = (1 - NAME_SHARE) * parts[0] + NAME_SHARE * parts[-1]
        return centres

    def _names_sort_the_rows(self) -> bool:
        named = [label for label, name in self.names.items() if name and self.samples[label]]
        if len(named) < 2:
            return False
        names = self.embed([self.names[label] for label in named])
        right = [((self.embed(self.samples[label]) @ names.T).argmax(1) == n).mean() for n, label in enumerate(named)]
        return bool(np.mean(right) >= TELLING + (1 - TELLING) / len(named))


def in_words(label: str) -> str:
    """`card_arrival` and `cardArrival` as "card arrival". Empty for a number or a code."""
    found = words(re.sub("(?<=[a-z])(?=[A-Z])", " ", label))
    return " ".join(found) if any(len(word) > 2 and word.isalpha() for word in found) else ""


def content_words(text: str) -> list[str]:
    return [word for word in words(text) if len(word) > 2 and word not in ENGLISH_STOP_WORDS]


def stems(text: str) -> set[str]:
    return {word[:STEM_LETTERS] for word in content_words(text)}


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)
