"""The header of a table of records. No column's name is known beforehand, so it is told by the table's shape."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from promptdiffusion.data.tables.headers import TITLE_ROWS, Wanted
from promptdiffusion.data.tables.table import is_blank
from promptdiffusion.errors import PromptDiffusionError

Rows = Sequence[tuple[int, Sequence[Any]]]  # those that are not empty, with their numbers

_DATED_OR_LABELLED = re.compile(r"\d+[-/.]\d+[-/.]\d+|^[^\t]*:\t[^:]*$|^sep=|^#\s")
_SENTENCE = re.compile(r"\b\d{4}\b|(\S+ ){3}")


def find_record_header(path: Path, grids: Mapping[str, Rows], wanted: Wanted) -> tuple[str, int]:
    """The separator and the header's index. Cells come with their leading spaces; a sheet's separator is empty."""
    found = {key: index for key, rows in grids.items() if (index := _wide_header(rows, bool(key))) is not None}
    ranked = sorted(found.items(), key=lambda place: _fit(grids[place[0]][place[1] :]), reverse=True)
    if wanted.others:
        anywhere = [(key, index) for key, rows in grids.items() for index in range(len(rows[: TITLE_ROWS + 1]))]
        for key, index in ranked + anywhere:
            if wanted.fits(grids[key][index][1]):
                return key, index
    if not ranked:
        key = next(iter(grids))
        return key, _lone_header(path, grids[key])
    key, index = ranked[0]
    rows = grids[key]
    if index == 1 and len(rows[0][1]) == 1 and _is_prose(rows[1][1]) and not _is_set_off(rows, 0):
        raise _unclear(path, rows, "put quotes around values that hold a comma")
    return key, index


def _wide_header(rows: Rows, is_delimited: bool) -> int | None:
    """The first row of several cells that is no title; `None` if the table has one column."""
    for index, (_, row) in enumerate(rows[: TITLE_ROWS + 1]):
        below = [other for _, other in rows[index + 1 :]]
        if len(row) == 2 and is_blank(row[0]) and below and str(below[0][0]).isdecimal():  # pandas' index
            return index
        if len(_names(row)) > 1 and not _is_title(rows, index):
            is_split = 2 * sum(len(other) > 1 for other in below) >= len(below)
            if not (index and is_delimited) or (is_split and _are_names(row) and (below or not _is_prose(row))):
                return index
            return index if index == 1 and _are_names(row) and not _is_prose(row) else None
    return None


def _is_title(rows: Rows, index: int) -> bool:
    row, below = rows[index][1], [other for _, other in rows[index + 1 :]]
    following = next((other for other in below if len(_names(other)) > 1), None)
    if following is None:
        return False
    text, width = "\t".join(_names(row)), max(len(_names(other)) for other in below)
    if len(_names(row)) + is_blank(row[0]) < width and (_is_set_off(rows, index) or _DATED_OR_LABELLED.search(text)):
        return True
    is_marked = _DATED_OR_LABELLED.search(text) or (_is_prose(row) and not any(map(_is_prose, below)))
    is_like_names = all(re.search(r"[^\W\d]", name) for name in _names(following))
    return bool(is_marked) and is_like_names and len(_names(following)) >= len(_names(row))


def _lone_header(path: Path, rows: Rows) -> int:
    """In one column, only its wording or an empty row sets a title apart."""
    for index, (_, row) in enumerate(rows[: min(TITLE_ROWS, len(rows) - 2)]):
        text = ",".join(_names(row))
        if _DATED_OR_LABELLED.search(text) or (_SENTENCE.search(text) and _is_set_off(rows, index)):
            continue
        if _is_set_off(rows, index) and not _is_set_off(rows, index + 1) and not text.islower():
            raise _unclear(path, rows[index:], "delete the empty row below it")
        return index
    return max(0, min(TITLE_ROWS, len(rows) - 2))


def _fit(rows: Rows) -> tuple[int, bool, int]:
    """How well a separator explains a header and the rows below it."""
    header = rows[0][1]
    return sum(1 < len(row) <= len(header) for _, row in rows), not _is_prose(header), len(header)


def _names(row: Sequence[Any]) -> list[str]:
    return [str(cell) for cell in row if not is_blank(cell)]


def _are_names(row: Sequence[Any]) -> bool:
    return bool(re.search(r"[^\W\d]", _names(row)[0]))


def _is_prose(row: Sequence[Any]) -> bool:
    """A space follows each separator, as it does a comma in a sentence."""
    return len(names := _names(row)) > 1 and all(name.startswith(" ") for name in names[1:])


def _is_set_off(rows: Rows, index: int) -> bool:
    return index + 1 < len(rows) and rows[index + 1][0] > rows[index][0] + 1


def _unclear(path: Path, rows: Rows, remedy: str) -> PromptDiffusionError:
    return PromptDiffusionError(
        f"{path} starts with {_names(rows[0][1])[0][:40]!r}, which may be a title or the name of its only column; "
        f"delete it if it is a title, or else {remedy}."
    )
