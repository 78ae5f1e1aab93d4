"""Drafting rows in rounds, and choosing among the drafts."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, islice
from typing import NamedTuple

from promptdiffusion.augmentation.screening import Screen, in_words
from promptdiffusion.data.corpus import LabelledText
from promptdiffusion.data.own_table import Label, label_of
from promptdiffusion.progress import progress
from promptdiffusion.request import Request, TextGenerator
from promptdiffusion.seeds import derive_seed
from promptdiffusion.settings import Settings
from promptdiffusion.writing.forms import AnyCatalogue

DRAFTING = Settings(batch_size=128, temperature=1.0)
COOLER = 0.6  # the temperature for the default form
DRAFTS_A_ROW, FEWEST_DRAFTS = 9, 36
ROUNDS = 3


class _Order(NamedTuple):
    label: Label
    row: str
    like: str


class _Candidate(NamedTuple):
    worth: float
    text: str
    row: str  # that it was written from


class Grower:
    def __init__(
        self, generator: TextGenerator, catalogue: AnyCatalogue, rows: Sequence[LabelledText], screen: Screen, seed: int
    ) -> None:
        self._generator, self._catalogue, self._screen, self._seed = generator, catalogue, screen, seed
        self._sources: dict[Label, list[str]] = defaultdict(list)
        for row in random.Random(seed).sample(list(rows), len(rows)):
            self._sources[label_of(row)].append(row.text)

    def grow(self, wanted: Mapping[Label, int]) -> list[LabelledText]:
        """Up to the wanted number of new rows for each label."""
        chosen: dict[Label, list[str]] = {label: [] for label in wanted}
        for round_ in range(ROUNDS):
            missing = {label: wanted[label] - len(own) for label, own in chosen.items() if self._sources[label]}
            for label, ranked in self._candidates(missing, round_).items():
                chosen[label] += islice(filter(self._screen.admit, _in_turns(ranked)), missing[label])
        return [LabelledText(text, {}, dict(label)) for label, own in chosen.items() for text in own]

    def _candidates(self, missing: Mapping[Label, int], round_: int) -> dict[Label, list[_Candidate]]:
        """The drafts that pass."""
        orders = [order for label, count in missing.items() if count for order in self._orders(label, count, round_)]
        orders.sort(key=lambda order: len(order.like))  # a batch takes as long as its longest text
        found: dict[Label, list[_Candidate]] = defaultdict(list)
        size = DRAFTING.batch_size
        with progress("drafting", len(orders), show=len(orders) > size) as advance:
            for start in range(0, len(orders), size):
                labels, rows, likes = zip(*orders[start : start + size], strict=True)
                asked = [Request(attributes=dict(label), like=like) for label, like in zip(labels, likes, strict=True)]
                seeds = [derive_seed(self._seed, "draft", round_, start + index) for index in range(len(asked))]
                texts = self._generator.write([*map(self._catalogue.resolve, asked)], seeds)
                worths = self._screen.worth(texts, labels)
                for label, row, text, worth in zip(labels, rows, texts, worths, strict=True):
                    found[label] += [] if worth is None else [_Candidate(worth, text, row)]
                advance(len(asked))
        return found

    def _orders(self, label: Label, count: int, round_: int) -> Iterator[_Order]:
        """Every third draft has the label's name after its row, which brings in the words that the row lacks."""
        name = in_words(" ".join(value for _, value in label)).capitalize()
        turns = max(count * DRAFTS_A_ROW, FEWEST_DRAFTS) // 3
        # A later round goes on through the rows, so that one hard row is not tried again and again.
        for row in islice(cycle(self._sources[label]), round_ * turns, (round_ + 1) * turns):
            yield from (_Order(label, row, like) for like in (row, row, f"{row} {name}." if name else row))


def _in_turns(candidates: Sequence[_Candidate]) -> list[str]:
    """Each row's best draft, then each one's second best, and so on: a label must keep the spread of its rows."""
    taken: Counter[str] = Counter()
    turns: list[tuple[int, int, str]] = []
    for _, text, row in sorted(candidates, reverse=True):
        turns.append((taken[row], len(turns), text))
        taken[row] += 1
    return [text for _, _, text in sorted(turns)]
