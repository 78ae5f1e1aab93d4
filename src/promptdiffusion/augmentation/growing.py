"""Drafting rows in rounds, and choosing among the drafts."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress, islice
from random import Random
from typing import NamedTuple

from promptdiffusion.augmentation.drafting import DRAFTING, WAYS, Wish
from promptdiffusion.augmentation.drafts import SavedDrafts
from promptdiffusion.augmentation.labels import Labels, Source
from promptdiffusion.augmentation.screening import ENTITIES, Screen
from promptdiffusion.augmentation.slots import Placed, Slots
from promptdiffusion.data.own_table import Label
from promptdiffusion.progress import progress
from promptdiffusion.seeds import derive_seed
from promptdiffusion.writing.editing.variants import in_form_of

ROUNDS, FEWEST_DRAFTS = 3, 12
BATCHES_A_SAVE = 4


class Row(NamedTuple):
    text: str
    source: Source
    entities: Placed
    score: float
    worth: float


class Grower:
    def __init__(self, drafts: SavedDrafts, labels: Labels, screen: Screen, seed: int) -> None:
        self._drafts, self._screen, self._seed = drafts, screen, seed
        self._sources = {label: Random(seed).sample(own, len(own)) for label, own in labels.rows.items()}
        self._rows = [row for own in self._sources.values() for row in own]
        self._slots, self._asked = Slots(self._rows), Counter[Label]()
        self._starts_low = 2 * sum(row.text[0].islower() for row in self._rows) > len(self._rows)

    def grow(self, wanted: Mapping[Label, int]) -> list[Row]:
        """Up to the wanted number of new rows for each label."""
        chosen: dict[Label, list[Row]] = {label: [] for label in wanted}
        for _ in range(ROUNDS):
            wishes = [wish for label, own in chosen.items() for wish in self._wishes(label, wanted[label], own)]
            queues = {label: _in_turns(own) for label, own in self._candidates(wishes).items()}
            while picked := [
                row
                for label, queue in queues.items()
                for row in islice(
                    (row for row in queue if self._screen.admit(row.text)), wanted[label] - len(chosen[label])
                )
            ]:
                picked.sort(key=lambda row: len(row.text))
                for row in compress(picked, self._screen.are_fluent([row.text for row in picked])):
                    chosen[row.source.label].append(row)
        return [row for own in chosen.values() for row in sorted(own, key=lambda row: -row.score)]

    def _wishes(self, label: Label, wanted: int, chosen: Sequence[Row]) -> Iterator[Wish]:
        """A later round goes on through the rows. A label with none goes on from its new ones."""
        sources = self._sources[label] or [Source("", label), *(Source(row.text, label) for row in chosen)]
        count = max((wanted - len(chosen)) * self._drafts.drafts_a_row, FEWEST_DRAFTS) * (len(chosen) < wanted)
        for number in range(self._asked[label], self._asked[label] + count):
            turn, place = divmod(number, len(sources))
            yield Wish(sources[place], (turn + place) % WAYS, derive_seed(self._seed, "draft", repr(label), number))
        self._asked[label] += count

    def _candidates(self, wishes: list[Wish]) -> dict[Label, list[Row]]:
        """The drafts that pass."""
        # A batch takes as long as its longest text, and drafts that share a prompt share its encoding.
        wishes.sort(key=lambda wish: (not wish.way, len(wish.source.text), wish.source.text, wish.way))
        found: dict[Label, list[Row]] = defaultdict(list)
        size = DRAFTING.batch_size * BATCHES_A_SAVE
        batches = [wishes[start : start + size] for start in range(0, len(wishes), size)]
        with progress("drafting", len(wishes), show=len(wishes) > DRAFTING.batch_size) as advance:
            for some, drafts in zip(batches, self._drafts.of_each(batches), strict=True):
                rows = [*filter(None, map(self._finished, drafts, some))]
                verdicts = self._screen.judge([row.text for row in rows], [row.source.label for row in rows])
                for row, verdict in zip(rows, verdicts, strict=True):
                    found[row.source.label] += [row._replace(**verdict._asdict())] if verdict else []
                advance(len(some))
        return found

    def _finished(self, draft: str, wish: Wish) -> Row | None:
        """Typed as the table is, with its entities marked and varied."""
        source, rng = wish.source, Random(wish.seed)
        pattern = source.text or (rng.choice(self._rows).text if self._rows else "")
        text = typed_like(pattern, draft) if pattern and draft else draft
        if self._starts_low and re.match(r"I\b", pattern):  # the capital of "I" says nothing of other words
            text = re.sub(r"^[A-Z][a-z]+", lambda word: word[0] if word[0] in pattern else word[0].lower(), text)
        placed = self._slots.find(text, source)
        fault = self._screen.fault(text, source.label) or ENTITIES * (placed is None)
        if placed and not fault:
            text, placed = self._slots.vary(text, placed, rng)
            # In CSV, the apostrophe before such a text would shift its offsets.
            fault = ENTITIES * text.startswith(("=", "+", "-", "@"))
        self._screen.dropped.update([fault] if fault else [])
        return None if fault else Row(text, source, placed or [], 0.0, 0.0)


def typed_like(row: str, draft: str) -> str:
    """With the row's letter case and punctuation."""
    text = in_form_of(row, draft)
    if not re.search(r"[.,!?;:]", row):
        text = re.sub(r"[.,!?;:]+(?= |$)", "", text) if row.islower() else text
    elif re.search(r"\w [.,!?](?: |$)", row):
        text = re.sub(r"(?<=\w)(?=[.,!?](?: |$))", " ", text)
    if row.islower() or row.isupper():
        return text.lower() if row.islower() else text.upper()
    return text[:1].upper() + text[1:] if row[0].isupper() else text


def _in_turns(candidates: Sequence[Row]) -> Iterator[Row]:
    """Each row's best draft, then each one's second best, and so on: a label must keep the spread of its rows."""
    taken: Counter[str] = Counter()
    turns: list[tuple[int, int, Row]] = []
    for row in sorted(candidates, key=lambda row: -row.worth):
        turns.append((taken[row.source.text], len(turns), row))
        taken[row.source.text] += 1
    return (row for _, _, row in sorted(turns))
