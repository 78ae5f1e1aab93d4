"""Training rows: each task makes a request and its text from one group of a corpus."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, NamedTuple

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from promptdiffusion.controls.fill import BETWEEN_GAPS
from promptdiffusion.data.corpora.material import Group
from promptdiffusion.metrics.claims import as_truth
from promptdiffusion.metrics.matching import count_words, has_phrase
from promptdiffusion.metrics.overlap import is_copy
from promptdiffusion.request import MAX_PHRASES


class Row(NamedTuple):
    controls: dict[str, Any]
    text: str
    plan_text: str = ""  # where the plan is not the text's own


@dataclass(frozen=True)
class Draw:
    """One group, and what a task may use beside it."""

    group: Group
    others: Sequence[Group]
    rng: Random
    names: Sequence[str]  # words to swap in for those of a name
    tags: Mapping[str, tuple[str, ...]]

    def text(self) -> str:
        return self.rng.choice(self.group.texts)

    def two_texts(self) -> list[str]:
        return self.rng.sample(self.group.texts, 2)

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    @property
    def attributes(self) -> dict[str, str]:
        return self.group.attributes


def as_given(draw: Draw) -> Row:
    return Row(draw.group.controls, draw.text())


def record(draw: Draw) -> Row:
    """With other names and numbers, so that the model learns to copy them and not to recall them."""
    facts, (text,) = _swapped(draw, draw.attributes, [draw.text()])
    pairs = list(facts.items())
    return Row({"attributes": dict(draw.rng.sample(pairs, len(pairs)) if draw.chance(0.4) else pairs)}, text)


def some_facts(draw: Draw) -> Row:
    """A few of the values, and a text that adds the rest."""
    facts, (text,) = (
        _swapped(draw, draw.attributes, [draw.text()]) if draw.chance(0.3) else (draw.attributes, [draw.text()])
    )
    chosen = draw.rng.sample(list(facts.items()), min(draw.rng.choice((1, 1, 2, 3)), len(facts)))
    domain = {"domain": facts["domain"]} if "domain" in facts and draw.chance(0.5) else {}
    return Row({"attributes": dict(chosen) | domain, "only": False}, text)


def domain_length(draw: Draw) -> Row:
    text = draw.text()
    return Row({"attributes": {"domain": draw.attributes["domain"]}, "length": count_words(text)}, text)


def pos(draw: Draw) -> Row:
    text, domain = draw.text(), {key: value for key, value in draw.attributes.items() if key == "domain"}
    controls: dict[str, Any] = {"attributes": domain} if domain else draw.group.controls
    if domain and draw.chance(0.2):
        controls = {"attributes": domain | dict([draw.rng.choice(list(draw.attributes.items()))]), "only": False}
    return Row(controls | {"pos": draw.tags.get(text)}, text)


def labelled(draw: Draw) -> Row:
    """Under all or one of its labels, by examples, or both; now and then two texts run together, for long lengths."""
    labels = draw.attributes if draw.chance(0.4) else dict([draw.rng.choice(list(draw.attributes.items()))])
    near = (draw.rng.choice(draw.others) for _ in range(60))
    mates = [other.texts[0] for other in near if other.attributes == draw.attributes and other is not draw.group]
    if mates and draw.chance(0.05):
        text = " ".join([draw.text(), *mates[: draw.rng.randint(1, 2)]])
        return Row({"attributes": labels, "length": count_words(text)}, text)
    examples = mates[: draw.rng.randint(1, 4)] if draw.chance(0.25) else []
    return Row({"attributes": {} if examples and draw.chance(0.6) else labels, "examples": examples}, draw.text())


def examples(draw: Draw) -> Row:
    """The label is hidden, shown or alone. No example is the target, or near to it."""
    text, *shown = draw.rng.sample(
        draw.group.texts, min(draw.rng.choice((2, 3, 4, 4, 5, 6, 6, 6, 7, 9)), len(draw.group.texts))
    )
    shown = [] if draw.chance(0.1) else [example for example in shown if not is_copy(text, example)]
    label = {draw.rng.choice(("label", "intent", "class")): draw.attributes["label"]}
    return Row({"examples": shown, "attributes": label if not shown or draw.chance(0.25) else {}}, text)


def own_row(draw: Draw) -> Row:
    """A row of a user's table: under its labels, some of them, or beside other rows that have them."""
    text, *mates = draw.rng.sample(draw.group.texts, min(4, len(draw.group.texts)))
    labels = {field: value for field, value in draw.attributes.items() if draw.chance(0.85)}
    choices: list[dict[str, Any]] = [{}, {}, {"like": mates[0]}, {"examples": mates}] if mates else [{}]
    return Row({"attributes": labels} | draw.rng.choice(choices), text)


def like(draw: Draw) -> Row:
    source, text = draw.two_texts()
    return Row({"like": source}, text)


def reword(draw: Draw) -> Row:
    _, (source, text) = _swapped(draw, draw.attributes, draw.two_texts())
    return Row({"edit": source}, text)


def change_fact(draw: Draw) -> Row:
    """The source has another value in the place of one of the text's."""
    facts, (text,) = _swapped(draw, draw.attributes, [draw.text()])
    field = draw.rng.choice(list(facts))
    value, sampled = facts[field], (draw.rng.choice(draw.others).attributes for _ in range(300))
    old = next((own[field] for own in sampled if own.get(field, value) != value), _varied(draw, value))
    if as_truth(value) is not None or text.count(value) != 1 or not has_phrase(text, value) or old == value:
        return record(draw)
    return Row({"edit": text.replace(value, old), "attributes": {field: value}}, text)


def drop_fact(draw: Draw) -> Row:
    facts = draw.attributes
    for other in (draw.rng.choice(draw.others) for _ in range(3000)):
        if len(other.attributes) == len(facts) - 1 and other.attributes.items() < facts.items():
            source = draw.text()
            text = max(other.texts, key=lambda own: len(set(own.split()) & set(source.split())))
            return Row({"edit": source, "avoid": dict(facts.items() - other.attributes.items())}, text)
    return change_fact(draw)


def keywords(draw: Draw) -> Row:
    text = draw.text()
    return Row({"keep": phrases_of(text, draw.rng, draw.rng.randint(1, MAX_PHRASES))}, text)


def gaps(draw: Draw) -> Row:
    text = draw.text()
    words, fillings = text.split(), list[str]()
    for half in (1, 0) if len(words) > 12 and draw.chance(0.25) else (None,):
        low, high = (0, len(words)) if half is None else ((0, len(words) // 2 - 1), (len(words) // 2, len(words)))[half]
        start = draw.rng.randrange(low, high)
        end = min(start + draw.rng.choice((1, 1, 2, 2, 3, 4, 6, 30)), high, start + len(words) - 1)
        filling = " ".join(words[start:end])
        core = filling if end == len(words) and draw.chance(0.5) else filling.rstrip(".,;:!?") or filling
        words[start:end] = ["___" + filling[len(core) :]]
        fillings.insert(0, core)
    return Row({"fill": " ".join(words)}, BETWEEN_GAPS.join(fillings), text)


def plan_alone(draw: Draw) -> Row:
    return Row({}, draw.text())


class Task(NamedTuple):
    make: Callable[[Draw], Row]
    part: str  # of a corpus's material
    fewest_texts: int = 1  # of a group


TASKS = {
    "records": Task(record, "records"),
    "invent": Task(some_facts, "records"),
    "facts": Task(some_facts, "partial"),
    "length": Task(domain_length, "partial"),
    "domain_pos": Task(pos, "partial"),
    "pos": Task(pos, "prose"),
    "prompt_pos": Task(pos, "answers"),
    "prompts": Task(as_given, "answers"),
    "labels": Task(labelled, "labelled"),
    "examples": Task(examples, "classes", 2),
    "like": Task(like, "prose", 2),
    "reword": Task(reword, "paraphrases", 2),
    "reword_record": Task(reword, "records", 2),
    "change_fact": Task(change_fact, "records"),
    "drop_fact": Task(drop_fact, "records"),
    "edits": Task(as_given, "edits"),
    "keywords": Task(keywords, "prose"),
    "gaps": Task(gaps, "prose"),
    "plans": Task(plan_alone, "prose"),
}


def phrases_of(text: str, rng: Random, count: int) -> list[str]:
    """Content words and short phrases of the text, in any order."""
    words = list(re.finditer(r"\w[\w'-]*\w", text))
    is_content = [match[0].lower() not in ENGLISH_STOP_WORDS and "'" not in match[0] for match in words]
    found: list[str] = []
    for first in rng.sample(range(len(words)), len(words)):
        last = min(first + rng.choice((0, 0, 0, 0, 1, 1, 2, 3)), len(words) - 1)
        phrase = text[words[first].start() : words[last].end()]
        is_new = not any(set(phrase.split()) & set(other.split()) for other in found)
        if is_content[last] and (is_content[first] or last > first + 1) and is_new and len(phrase) < 45:
            found += [] if re.search(r"[.,;!?] ", phrase) else [phrase]
    return found[:count]


def _swapped(draw: Draw, facts: dict[str, str], texts: list[str]) -> tuple[dict[str, str], list[str]]:
    facts = dict(facts)
    for field, value in list(facts.items()) if draw.chance(0.7) else ():
        is_alone = sum(value in other for other in facts.values()) == 1
        is_plain = all(
            text.count(value) == 1 and not re.search(rf"\b[Aa]n? {re.escape(value)}", text) for text in texts
        )
        if is_alone and is_plain and all(has_phrase(text, value) for text in texts) and draw.chance(0.6):
            facts[field] = _varied(draw, value)
            texts = [text.replace(value, facts[field]) for text in texts]
    return facts, texts


def _varied(draw: Draw, value: str) -> str:
    """Other digits and other capitalised words. A lone 0 or 1 stays, since the grammar around it depends on it."""
    if value in ("0", "1") or " out of " in value or as_truth(value) is not None:
        return value
    if re.search(r"\d", value):
        return re.sub(r"[2-9](?!\d*(?:st|nd|rd|th))", lambda _: str(draw.rng.randint(2, 9)), value)
    return re.sub(
        r"\b(?!The\b)[A-Z][a-z]{2,}", lambda m: draw.rng.choice(draw.names) if draw.chance(0.6) else m[0], value
    )
