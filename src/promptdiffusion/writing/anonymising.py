"""Made-up names, addresses and numbers in place of the real ones in a user's texts."""

import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from promptdiffusion.data.entities import Entity
from promptdiffusion.data.own_table import OwnTable, Reading
from promptdiffusion.data.privacy import details
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.metrics.claims import names, rare_words
from promptdiffusion.metrics.overlap import words
from promptdiffusion.model.outside_models import NameFinder
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.progress import progress
from promptdiffusion.seeds import derive_seed

NAME_FINDER = "dslim/bert-base-NER"
BATCH_TEXTS, MOST_DRAWS = 16, 20
SURE = 0.9  # the least probability of a name that is made of everyday words

_WORD = re.compile(r"[^\W\d_]+")
_NAME = re.compile(r"[^\W\d_]+(?:[ -](?:[oO]['\u2019]|(?=[A-Z][a-z]))[^\W\d_]+)*")  # with its further capitalised words
_TITLE = r"(?<!\d )(?!(?-i:MS ))(?:mr|mrs|ms|dr|prof)\.? "
_NUMBER = re.compile(r"(?<![\w.,])\d+(?:[ -]\d+)*(?!\w|[.,]\d)")
_TOO_COMMON = re.compile(r"\d{1,3}|(?:19|20)\d\d")  # to be the same detail in another row
_INTRODUCED = re.compile(
    rf"(?i)\b(?:(?:my (?:full |first |last |sur)?name is|my name's) (?!not |wrong|spel|mis|in|on )|{_TITLE})"
)
_FOLLOWS_A_NAME = re.compile(rf"(?i)(?:\b{_TITLE}|\0[ -]|\bo['\u2019])$")

Row = Sequence[str]  # texts that belong together, such as a source and its target


class Anonymiser:
    """It learns the details of some rows, and then swaps each for another of its kind."""

    def __init__(self, rows: Iterable[Row], runtime: Runtime, *, keeps_names: bool = False) -> None:
        texts = list(dict.fromkeys(text for row in rows for text in row))
        self._faker, self._people = _faker(), {} if keeps_names else _people(texts, runtime)
        self._names = {name.lower() for own in self._people.values() for name in own.values()}
        # Wherever such a word stands, it is that name. "Will" or "Rose" is one only where it was found.
        self._rare_names = rare_words(" ".join(self._names))
        self._strings = {_key(text[start:end]) for text in texts for start, end, _ in details(text)}

    @classmethod
    def of(cls, own: OwnTable, reading: Reading, runtime: Runtime) -> "Anonymiser":
        rows = ([text.text, *text.record.values()] for text in own.texts.values())
        return cls(rows, runtime, keeps_names=reading.keep_names)

    def swap(self, row: Row, seed: int) -> list[str]:
        """One detail has one stand-in throughout the row."""
        self._faker.seed_instance(seed)
        swapped, chosen = [], dict[str, str]()
        found = {text: list(details(text)) for text in row}
        in_row = {_key(text[start:end]) for text, own in found.items() for start, end, _ in own}
        for text in row:
            elsewhere = {name for other in row if other != text for name in self._people.get(other, {}).values()}
            spans, rest = found[text].copy(), text
            for start, end, _ in spans:
                rest = rest[:start] + " " * (end - start) + rest[end:]
            spans += [
                (*own.span(), "number")
                for own in _NUMBER.finditer(rest)
                if _key(own[0]) in in_row or self._is_known(own[0])
            ]
            for word in list(_WORD.finditer(rest)):
                is_found = word.start() in self._people.get(text, ()) or word[0] in elsewhere
                if is_found or word[0].lower() in self._rare_names:
                    kind = "surname" if _FOLLOWS_A_NAME.search(rest[: word.start()][-7:]) else "name"
                    spans.append((*word.span(), kind))
                    rest = rest[: word.start()] + "\0" * len(word[0]) + rest[word.end() :]
            for start, end, kind in sorted(spans, reverse=True):
                real = text[start:end]
                if _key(real) not in chosen:
                    chosen[_key(real)] = self._another(real, kind)
                made_up = _in_layout_of(real, chosen[_key(real)]) if "number" in kind else chosen[_key(real)]
                text = text[:start] + _in_case_of(real, made_up) + text[end:]
            swapped.append(text)
        return swapped

    def swap_in(self, own: OwnTable, seed: int) -> OwnTable:
        texts, entities = {}, dict[int, list[Entity]]()
        for row, text in own.texts.items():
            marked = own.entities.get(row, [])
            cells = [text.text, *text.record.values(), *(entity.value for entity in marked)]
            new, *others = self.swap(cells, derive_seed(seed, "details", row))
            texts[row] = replace(text, text=new, record=dict(zip(text.record, others, strict=False)) or text.record)
            values = zip(marked, others[len(text.record) :], strict=True)
            entities |= {row: [_with_value(entity, value) for entity, value in values]} if marked else {}
        private = {*own.private, *(row for row, text in texts.items() if text != own.texts[row])}
        return replace(own, texts=texts, entities=entities, private=sorted(private), is_anonymised=True)

    def repeats_a_detail(self, text: str) -> bool:
        return bool(
            self._rare_names.intersection(words(text))
            or self._names.intersection(name.lower() for name in names(text))
            or self._strings.intersection(_key(text[start:end]) for start, end, _ in details(text))
            or any(map(self._is_known, _NUMBER.findall(text)))
        )

    def _is_known(self, number: str) -> bool:
        """A number that a word such as "account" gave away in one place is a detail in every place."""
        return _key(number) in self._strings and not _TOO_COMMON.fullmatch(number)

    def _another(self, real: str, kind: str) -> str:
        draws = (self._made_up(real, kind) for _ in range(MOST_DRAWS))
        unused = (own for own in draws if _key(own) not in self._strings and self._names.isdisjoint(words(own)))
        return next(unused, re.sub(r"\w", "x", real))

    def _made_up(self, real: str, kind: str) -> str:
        faker = self._faker
        makers = {
            "name": faker.first_name,
            "surname": faker.last_name,
            "email": faker.safe_email,
            "handle": lambda: f"@{faker.user_name()}",
            "street": lambda: f"{faker.random_int(1, 300)} {faker.last_name()} {real.split()[-1]}",
        }
        # A number keeps its grouping, and the zeros that lead it.
        return makers[kind]() if kind in makers else faker.numerify(re.sub(r"(?<=[\w ()/.-])\d|[1-9]", "#", real))


def _people(texts: Sequence[str], runtime: Runtime) -> dict[str, dict[int, str]]:
    """The words of people's names in each text, by their place. A text needs a capital or a rare word to hold any."""
    found: dict[str, dict[int, str]] = {}
    likely = sorted((text for text in texts if names(text) or rare_words(text) or _introduced(text)), key=len)
    with progress("finding names", len(likely), show=len(likely) > 2000) as advance:
        for first in range(0, len(likely), BATCH_TEXTS):
            finder = _finder(runtime)
            some = {text: _recased(text, finder.vocabulary) for text in likely[first : first + BATCH_TEXTS]}
            for (text, recased), spans in zip(some.items(), finder.people([*some.values()]), strict=True):
                starts = [
                    start
                    for start, end, odds in spans
                    if odds > SURE or text[start:end].lower() not in finder.vocabulary
                ]
                starts += [start for start in _introduced(text) if not _is_everyday(text, start, finder.vocabulary)]
                runs = filter(None, (_NAME.match(recased, start) for start in starts))
                ends = {start: end for start, end, _ in spans}
                parts = (
                    w
                    for run in runs
                    for w in _WORD.finditer(text, run.start(), max(run.end(), ends.get(run.start(), 0)))
                )
                found[text] = {word.start(): word[0] for word in parts if len(word[0]) > 1}
            advance(len(some))
    return found


@lru_cache(1)
def _faker() -> Any:
    from faker import Faker  # large, and `generate` seldom needs it

    return Faker("en_US")


@lru_cache(1)
def _finder(runtime: Runtime) -> NameFinder:
    finder = NameFinder(NAME_FINDER, runtime)
    try:
        _ = finder.loaded
    except PromptDiffusionError as error:
        raise PromptDiffusionError(
            f"Cannot load {NAME_FINDER}, which finds the names to replace; connect to the network once, "
            "or copy it into the Hugging Face cache."
        ) from error
    return finder


def _introduced(text: str) -> list[int]:
    return [cue.end() for cue in _INTRODUCED.finditer(text)]


def _is_everyday(text: str, start: int, vocabulary: Container[str]) -> bool:
    """As in "my name is different on the card"."""
    word = _WORD.match(text, start)
    return not word or (word[0].lower() in vocabulary and not word[0].istitle())


def _with_value(entity: Entity, value: str) -> Entity:
    """What a synonym stands for may be the real detail, so that goes too."""
    is_private = value != entity.value or (entity.is_synonym and any(details(str(entity.span["value"]))))
    return replace(entity, value=value, is_synonym=False) if is_private else entity


def _recased(text: str, vocabulary: Container[str]) -> str:
    """The finder goes by capitals, so a word gets one if the finder does not know it in lower case."""
    rare, introduced = rare_words(text), _introduced(text)

    def cased(word: re.Match[str]) -> str:
        is_likely = (word[0] in rare and word[0] not in vocabulary) or word.start() in introduced
        return word[0].title() if is_likely else word[0]

    recased = _WORD.sub(cased, text.lower() if text.isupper() else text)
    return recased if len(recased) == len(text) else text


def _in_layout_of(real: str, made_up: str) -> str:
    digits = iter(re.findall(r"\d", made_up))
    return re.sub(r"\d", lambda _: next(digits, "0"), real)


def _in_case_of(real: str, made_up: str) -> str:
    return made_up.lower() if real.islower() else made_up.upper() if real.isupper() else made_up


def _key(detail: str) -> str:
    return re.sub(r"\W", "", detail.lower())
