"""The rows of a run. Each follows from the seed and its number alone, which makes resuming exact."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from promptdiffusion.controls import facts
from promptdiffusion.controls.control import Brief, Classes
from promptdiffusion.data.corpora.material import Group, Material
from promptdiffusion.data.corpus import percentile, spread
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.files import cache_folder, read_text, write_text
from promptdiffusion.metrics.claims import names
from promptdiffusion.metrics.matching import count_words, split_words
from promptdiffusion.metrics.tagger import Tagger
from promptdiffusion.request import Request
from promptdiffusion.seeds import derive_seed
from promptdiffusion.training.tasks import TASKS, Draw, Row, phrases_of, pos

HELD_OUT_PERCENT = 3
KEEP_SHARE, LENGTH_SHARE = 0.08, 0.15  # of the rows of any task that also get these controls
MOST_TAGGED = 40_000  # groups of one task


class Example(NamedTuple):
    brief: Brief
    text: str
    plan_text: str


@dataclass(frozen=True)
class Source:
    make: Callable[[Draw], Row]
    share: float
    train: Sequence[Group]
    held_out: Sequence[Group]


class Mixture:
    def __init__(
        self,
        sources: Mapping[str, Source],
        classes: Classes,
        seed: int,
        tags: Mapping[str, tuple[str, ...]] | None = None,
    ) -> None:
        self.sources, self._classes, self._seed, self._tags = sources, classes, seed, tags or {}
        texts = [group.texts[0] for source in sources.values() for group in spread(source.train, 5000)]
        self._names = sorted({name for text in texts for name in names(text) if name.istitle() and len(name) > 2})
        groups = {id(group): group for source in sources.values() for group in source.train}
        self.digest = hashlib.sha256(repr(list(groups.values())).encode()).hexdigest()

    @classmethod
    def of(
        cls,
        materials: Mapping[str, Material],
        mix: Mapping[str, Mapping[str, float]],
        classes: Classes,
        seed: int,
        tagger: str,
    ) -> "Mixture":
        """`mix` gives each corpus's tasks their shares of the rows."""
        sources, to_tag = {}, set[str]()
        for corpus, shares in mix.items():
            material = materials[corpus]
            material.records = [checked for group in material.records if (checked := _faithful(group, classes)).texts]
            for name, share in shares.items():
                task = TASKS[name]
                groups = [group for group in getattr(material, task.part) if len(group.texts) >= task.fewest_texts]
                if task.make is pos:
                    groups = spread(groups, MOST_TAGGED)
                    to_tag.update(text for group in groups for text in group.texts)
                train, held_out = list[Group](), list[Group]()
                for group in groups:
                    (held_out if percentile(group.texts[0]) < HELD_OUT_PERCENT else train).append(group)
                if not train:
                    raise PromptDiffusionError(f"{corpus} has no rows for the task {name}; give it a share of 0.")
                sources[f"{corpus}.{name}"] = Source(task.make, share, train, held_out)
        return cls(sources, classes, seed, _tags(sorted(to_tag), tagger))

    def __getitem__(self, number: int) -> Example:
        rng, sources = Random(derive_seed(self._seed, "row", number)), list(self.sources.values())
        (source,) = rng.choices(sources, [source.share for source in sources])
        return self._example(source, rng.choice(source.train), rng)

    def held_out(self, name: str, count: int) -> list[Example]:
        source, rng = self.sources[name], Random(0)
        return [self._example(source, group, rng) for group in spread(source.held_out, count)]

    def _example(self, source: Source, group: Group, rng: Random) -> Example:
        controls, text, plan_text = source.make(Draw(group, source.train, rng, self._names or ["Ann"], self._tags))
        if not controls.get("fill"):
            if not controls.get("keep") and rng.random() < KEEP_SHARE:
                controls = controls | {"keep": phrases_of(text, rng, rng.choice((1, 1, 2)))}
            if not controls.get("pos") and rng.random() < LENGTH_SHARE:
                controls = controls | {"length": count_words(text)}
        return Example(Brief.of(Request(**controls), self._classes), text, plan_text or text)


def _faithful(group: Group, classes: Classes) -> Group:
    """The record with those of its texts that state it, and no other name or number."""
    try:
        brief = Brief.of(Request(**group.controls), classes)
    except PromptDiffusionError:
        return Group(group.controls, [])
    return Group(
        group.controls, [text for text in group.texts if not any(f.is_miss for f in facts.faults(text, brief))]
    )


def _tags(texts: Sequence[str], tagger: str) -> dict[str, tuple[str, ...]]:
    """Of the texts that the tagger splits into words as we do. Tagging takes minutes, so it is cached."""
    if not texts:
        return {}
    key = hashlib.sha256(repr((re.split(r"[/\\]", tagger)[-1], texts)).encode()).hexdigest()[:16]
    path = cache_folder() / f"tags-{key}.json"
    if not path.exists():
        pairs = zip(texts, Tagger(tagger).tag(texts), strict=True)
        found = [" ".join(own.tags) * (len(own.words) == len(split_words(text))) for text, own in pairs]
        path.parent.mkdir(parents=True, exist_ok=True)
        write_text(path, json.dumps(found))
    return {text: tuple(own.split()) for text, own in zip(texts, json.loads(read_text(path)), strict=True) if own}
