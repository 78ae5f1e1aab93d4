"""The texts to edit, and the rules that judge a result. The rules share no code with the product's own checks."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import cycle
from pathlib import Path
from random import Random
from typing import NamedTuple

from promptdiffusion.data.corpora.material import read_rows
from promptdiffusion.data.corpora.sgd import facts_of
from promptdiffusion.data.corpus import spread
from promptdiffusion.data.e2e import E2E, YES_NO_FIELD
from promptdiffusion.files import read_text

_MARKED = re.compile(r"\[\[(.+?)\]\]")
_DENIAL = re.compile(r"\b(?:not?|non|never)\b|n't\b", re.IGNORECASE)

_NO_RESTAURANT = re.compile("date|time|phone|number_of|airline|genre|artist|director|account|temperature|car_")


class Marked(NamedTuple):
    text: str
    strings: list[str]

    def is_kept_by(self, text: str) -> bool:
        """Each string stands as often as before, and there is no new number, sign or capitalised word."""
        capitalised = re.findall(r"(?<=[\w,] )[A-Z][a-z]+", text)
        return (
            all(times(text, string) == times(self.text, string) for string in self.strings)
            and _signs(text) == _signs(self.text)
            and all(word.lower() in self.text.lower() for word in capitalised)
        )


class Change(NamedTuple):
    text: str
    field: str
    old: str
    new: str
    others: list[str]

    def is_made_by(self, text: str) -> bool:
        """Every value, and every denial, is counted against a plain replacement of the old value."""
        values = (self.old, self.new, *self.others)
        same_denials = len(_DENIAL.findall(text)) == len(_DENIAL.findall(self.replaced))
        return same_denials and all(times(text, value) == times(self.replaced, value) for value in values)

    @property
    def replaced(self) -> str:
        return _pattern(self.old).sub(lambda _: self.new, self.text)


def times(text: str, string: str) -> int:
    return len(_pattern(string).findall(text))


def hard_texts(split: str) -> list[Marked]:
    lines = read_text(Path(__file__).with_name(f"hard-{split}.txt")).replace("\\n", "\0").splitlines()
    return [Marked(_MARKED.sub(r"\1", line).replace("\0", "\n"), _MARKED.findall(line)) for line in lines]


def user_turns(folder: Path | None, split: str, count: int) -> list[Marked]:
    """Turns that have a value, with the values as SGD's makers marked them."""
    turns = {turn["text"].strip(): turn["slots"] for turn in read_rows(folder, "sgd_user", split) if turn["slots"]}
    chosen = spread([*turns.items()], 2 * count)[1::2]  # the others have been read, so they are no fair test
    return [Marked(text, [slot["value"] for slot in slots]) for text, slots in chosen]


def restaurant_changes(folder: Path | None, split: str, count: int) -> list[Change]:
    corpus = E2E(folder)
    rows = corpus.rows("testset_w_refs.csv" if split == "test" else "devset.csv")
    records = [(row.text, {k: v for k, v in row.record.items() if k != YES_NO_FIELD}) for row in rows]
    return _changes(records, (row.record for row in (*corpus.train, *rows)), count)


def service_changes(folder: Path | None, split: str, count: int) -> list[Change]:
    seen = {turn["service"] for turn in read_rows(folder, "sgd", "train")}
    records = [
        (turn["text"], facts_of(turn)) for turn in read_rows(folder, "sgd", split) if turn["service"] not in seen
    ]
    return _changes(records, (facts for _, facts in records), count)


def absent_changes(folder: Path | None, split: str, count: int) -> list[Change]:
    """A restaurant's text with a field of a service, of a kind that no restaurant's text has."""
    foreign = [own for own in service_changes(folder, split, 10 * count) if _NO_RESTAURANT.search(own.field)]
    pairs = zip(restaurant_changes(folder, split, count), cycle(foreign), strict=False)
    return [other._replace(text=own.text) for own, other in pairs]


def _changes(
    records: Sequence[tuple[str, dict[str, str]]], known: Iterable[dict[str, str]], count: int
) -> list[Change]:
    """Of texts with two or more values word for word. The old value stands once, and the new one is the field's too."""
    pools, rng, cases = defaultdict(set), Random(0), []
    for field, value in (pair for facts in known for pair in facts.items()):
        pools[field].add(value)
    for text, facts in spread(records, 10 * count):
        stated = {
            field: value for field, value in facts.items() if times(text, value) and value not in ("True", "False")
        }
        alone = [f for f, v in stated.items() if times(text, v) == times(" ; ".join(facts.values()), v) == 1]
        if len(stated) > 1 and alone:
            field = rng.choice(alone)
            old = stated.pop(field)
            if fresh := sorted(value for value in pools[field] if not (times(text, value) or times(value, old))):
                cases.append(Change(text, field, old, rng.choice(fresh), [*stated.values()]))
    return spread(cases, count)


def _pattern(string: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w(?=\w)){re.escape(string)}(?!(?<=\w)\w)(?![.,:]\d)", re.IGNORECASE)


def _signs(text: str) -> Counter[str]:
    return Counter(re.findall(r"\d+|[@#{}`$£€%\u2190-\U0010ffff]", text))
