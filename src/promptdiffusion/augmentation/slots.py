"""Entities in new rows: finding them in a draft, and giving them other values."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from random import Random

from promptdiffusion.augmentation.labels import Source, in_words
from promptdiffusion.augmentation.values import is_near_date, reworded
from promptdiffusion.data.entities import Entity
from promptdiffusion.metrics.exact import WHOLE_PHRASE, exact_strings
from promptdiffusion.metrics.overlap import words

Placed = list[tuple[int, Entity]]  # each with its start, in order

_NEEDS_NO_ARTICLE = re.compile(r"(?i)the |this |today|tomorrow|[a-z]+ \d\d?(?:st|nd|rd|th)$")
_SHARED_KINDS = ("city", "country", "airport", "station", "currency")


class Slots:
    def __init__(self, rows: Iterable[Source]) -> None:
        self._values: dict[str, list[Entity]] = defaultdict(list)
        for entity in dict.fromkeys(entity for row in rows for entity in row.entities):
            self._values[_kind(entity.slot)].append(entity)
        self._near = {kind for kind, own in self._values.items() if any(is_near_date(one.value) for one in own)}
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
        """With other values that the table has for each kind of slot, and with other days, times and numbers."""
        new, moved, end = "", Placed(), 0
        for start, entity in placed:
            taken = {own.value.lower() for _, own in moved} | {own.value.lower() for at, own in placed if at > start}
            kind = _kind(entity.slot)
            known = self._values[kind]
            # A synonym's span says what it stands for, so it cannot move to another slot's span.
            fit = (own for own in known if own.slot == entity.slot or not (own.is_synonym or entity.is_synonym))
            other = rng.choice([own for own in fit if own.value.lower() not in taken] or [entity])
            other = other if other.slot == entity.slot else replace(entity, value=other.value)
            before, may_be_near = text[end:start], kind in self._near
            value = other.value if other.is_synonym else reworded(other.value, before, rng, may_be_near=may_be_near)
            value = value.lower() if text.islower() else value.upper() if text.isupper() else value
            new += _fitted_to(value, before)
            moved.append((len(new), replace(other, value=value)))
            new, end = new + value, start + len(entity.value)
        return new + text[end:], moved

    def _values_in(self, text: str) -> set[Sequence[str]]:
        """Whatever looks like an entity."""
        said = words(text)
        runs = {tuple(said[at : at + size]) for size in range(1, self._longest + 1) for at in range(len(said))}
        return (runs & self._known) | {tuple(words(own)) for own in (*exact_strings(text), *WHOLE_PHRASE.findall(text))}


def _fitted_to(value: str, before: str) -> str:
    """The words before a value, with the article that suits it."""
    if _NEEDS_NO_ARTICLE.match(value):
        return re.sub(r"\b(?:the|an?|^The|^An?) $", "", before)
    return re.sub(r"\b(a|^A)n? $", rf"\1{'n' * (value[0] in 'aeiouAEIO8')} ", before)


def _word_before(text: str, place: int) -> str:
    return "".join([word for word in words(text[:place]) if word != "the"][-1:])


def _kind(slot: str) -> str:
    """`origin_city`, `toCity` and a `city` with a role hold the same things; `movie_name` and `user_name` do not."""
    name = "".join(slot.split()[:1])
    last = "".join(in_words(name).split()[-1:])
    return last if last in _SHARED_KINDS else slot
