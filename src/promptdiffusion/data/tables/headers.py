"""Which row of a sheet or of delimited text is the header."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from promptdiffusion.data.tables.table import column_key, is_blank

TITLE_ROWS = 20  # at most, above the header
SAMPLE_ROWS = 200
REGULAR_SHARE = 0.8
TEXT_WORDS = frozenset(
    {"text", "sentence", "utterance", "message", "review", "comment", "question", "query", "tweet", "body", "content"}
    | {"description", "feedback"}
)
LABEL_WORDS = frozenset({"label", "labels", "category", "class", "intent", "sentiment", "topic", "tag", "target"})

Grid = Sequence[Sequence[Any]]


@dataclass(frozen=True)
class Wanted:
    """The columns that the header should have. With no `text`, any obvious name will do for it."""

    text: str | None = None
    others: Sequence[str] = ()
    is_records: bool = False  # then it needs no column of texts

    def fits(self, row: Sequence[Any]) -> bool:
        names = {column_key(str(cell)) for cell in row if not is_blank(cell)}
        has_text = column_key(self.text) in names if self.text else any(is_named(n, TEXT_WORDS) for n in names)
        return (has_text or self.is_records) and names >= set(map(column_key, self.others))

    def is_named_in(self, row: Sequence[Any]) -> bool:
        """By the very word, and not by a longer name that ends in it."""
        words = {column_key(self.text)} if self.text else TEXT_WORDS
        return any(column_key(str(cell)) in words for cell in row)


def is_named(column: str, words: frozenset[str]) -> bool:
    """True of `text` and `Ticket text`, but not of `text id` or of a sentence that ends in `text`."""
    parts = column_key(column).split()
    return 1 <= len(parts) <= 2 and parts[-1] in words


def find_header(grids: Mapping[str, Grid], wanted: Wanted) -> tuple[str, int]:
    """The separator and the header's row, from the first non-empty rows as each separator splits them."""
    fitting = [
        (separator, index)
        for separator, grid in grids.items()
        for index, row in enumerate(grid[: TITLE_ROWS + 1])
        if wanted.fits(row)
    ]
    # Below a lone "text", a row such as "Thanks, good question" is a text.
    plain = [found for found in fitting if wanted.is_named_in(grids[found[0]][found[1]])]
    lone = [found for found in plain if Wanted(wanted.text or "text").fits(grids[found[0]][found[1]])]
    if lone and all(_filled(grids[separator][index]) == 1 for separator, index in plain):
        return _widest(lone, grids)
    # A title such as "Customer feedback" fits too, but it fills one cell only.
    several = [(separator, index) for separator, index in fitting if _filled(grids[separator][index]) > 1]
    if several:
        return max(several, key=lambda found: _header_likeness(grids[found[0]], found[1], wanted))
    for separator, grid in grids.items():
        if (width := regular_width(grid)) > 1:
            return separator, next(index for index, row in enumerate(grid) if _filled(row) >= width)
    if fitting:
        return _widest(fitting, grids)
    return max(grids, key=lambda separator: max(map(_filled, grids[separator][:1]), default=0)), 0


def _header_likeness(grid: Grid, index: int, wanted: Wanted) -> tuple[int, ...]:
    """A title can hold a word such as "feedback", and so can a row's label. A header is all names, and none recurs."""
    row = grid[index]
    names = [str(cell) for cell in row if not is_blank(cell)]
    return (
        regular_width(grid) > 1,
        sum(is_named(name, TEXT_WORDS | LABEL_WORDS) for name in names),
        not any(
            cell == other and not is_blank(cell)
            for another in grid
            if list(another) != list(row)
            for cell, other in zip(row, another, strict=False)
        ),
        all(len(name.split()) <= 3 and not re.search(r"\d{4}|[.!?]$", name) for name in names),
        wanted.is_named_in(row),
        -index,
    )


def _widest(found: Sequence[tuple[str, int]], grids: Mapping[str, Grid]) -> tuple[str, int]:
    return max(found, key=lambda place: (len(grids[place[0]][place[1]]), -place[1]))


def _filled(row: Sequence[Any]) -> int:
    return sum(not is_blank(cell) for cell in row)


def regular_width(grid: Grid) -> int:
    """The number of cells that nearly all rows fill, titles aside; 0 if there is none."""
    widths = list(map(_filled, grid))
    titles = next((index for index, width in enumerate(widths[:TITLE_ROWS]) if width > 1), 0)
    if len(widths) - titles < 2:
        return 0
    width, count = Counter(widths[titles:]).most_common(1)[0]
    return width if count >= REGULAR_SHARE * (len(widths) - titles) else 0
