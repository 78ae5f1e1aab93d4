"""Entities in new rows: finding them in a draft, and giving them other values."""

import calendar
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from random import Random

from promptdiffusion.augmentation.labels import Source
from promptdiffusion.data.entities import Entity
from promptdiffusion.metrics.exact import WHOLE_PHRASE, exact_strings
from promptdiffusion.metrics.overlap import words

Placed = list[tuple[int, Entity]]  # each with its start, in order

_CALENDAR = (list(calendar.day_name), [month for month in calendar.month_name[1:] if month != "May"])
_ENDINGS = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd"}


class Slots:
    def __init__(self, rows: Iterable[Source]) -> None:
        self._values: dict[str, list[Entity]] = defaultdict(list)
        for entity in dict.fromkeys(entity for row in rows for entity in row.entities):
            self._values[entity.slot].append(entity)
        self._known = {tuple(words(entity.value)) for own in self._values.values() for entity in own}
        self._longest = max(map(len, self._known), default=0)

    def find(self, text: str, source: Source) -> Placed | None:
        """The source's entities in a draft. None if one is lost or doubled, or the draft has another, unmarked."""
        if not self._values:
            return []
        placed, rest, source_rest = [], text, source.text
        for entity in sorted(source.entities, key=lambda entity: -len(entity.value)):
            pattern = re.compile(rf"(?<![\w:]){re.escape(entity.value)}(?!\w|[:.,]\d)", re.IGNORECASE)
            found = list(pattern.finditer(rest))
            if len(found) != 1:
                return None
            placed.append((found[0].start(), replace(entity, value=text[slice(*found[0].span())])))
            rest, source_rest = (pattern.sub(lambda own: ";" * len(own[0]), own) for own in (rest, source_rest))
        placed.sort(key=lambda own: own[0])
        # "From Leeds to York" must not become "from York to Leeds".
        before = {entity.slot: _word_before(source.text, source.text.find(entity.value)) for entity in source.entities}
        cues = [(before[entity.slot], _word_before(text, start)) for start, entity in placed]
        is_turned = any(
            {was, now} == {"from", "to"} or (was != now and "from" in (was, now) and len(cues) > 1) for was, now in cues
        )
        are_joined = any(
            not text[a + len(one.value) : b].strip() and f"{one.value} {other.value}" not in source.text
            for (a, one), (b, other) in pairwise(placed)
        )
        return None if is_turned or are_joined or self._values_in(rest) - self._values_in(source_rest) else placed

    def vary(self, text: str, placed: Placed, rng: Random) -> tuple[str, Placed]:
        """With other values that the table has for each slot, and with other days and numbers in them."""
        new, moved, end = "", Placed(), 0
        for start, entity in placed:
            taken = {own.value.lower() for _, own in moved} | {own.value.lower() for at, own in placed if at > start}
            other = rng.choice([own for own in self._values[entity.slot] if own.value.lower() not in taken] or [entity])
            value = other.value if other.is_synonym else _varied(other.value, rng)
            value = value.lower() if text.islower() else value.upper() if text.isupper() else value
            new += text[end:start]
            new = re.sub(r"\b([Aa])n? $", rf"\1{'n' * (value[0] in 'aeiouAEIO8')} ", new)
            if re.match(r"(?i)the ", value):
                new = re.sub(r"(?i)\b(?:the|an?) $", "", new)
            moved.append((len(new), replace(other, value=value)))
            new, end = new + value, start + len(entity.value)
        return new + text[end:], moved

    def _values_in(self, text: str) -> set[Sequence[str]]:
        """Whatever looks like an entity."""
        said = words(text)
        runs = {tuple(said[at : at + size]) for size in range(1, self._longest + 1) for at in range(len(said))}
        return (runs & self._known) | {tuple(words(own)) for own in (*exact_strings(text), *WHOLE_PHRASE.findall(text))}


def _word_before(text: str, place: int) -> str:
    return "".join([word for word in words(text[:place]) if word != "the"][-1:])


def _varied(value: str, rng: Random) -> str:
    """A number stays within its size, so that a day is still a day and an hour an hour."""
    for names in _CALENDAR:
        value = re.sub(rf"\b(?:{'|'.join(names)})\b", rng.choice(names), value)
    value = re.sub(r"\b\d\d?(?:st|nd|rd|th)\b", f"{(day := rng.randint(1, 28))}{_ENDINGS.get(day, 'th')}", value)
    return re.sub(r"(?<![\w:.,/-])(?:[2-9]|1[0-2])(?![\w/-]|[.,]\d)", lambda _: str(rng.randint(2, 11)), value)
