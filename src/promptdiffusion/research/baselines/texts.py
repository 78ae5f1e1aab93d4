"""The texts that every rival trains on: those of our own recipe, with their words and tags."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from filelock import FileLock

from promptdiffusion.data.corpus import LabelledText
from promptdiffusion.files import cache_folder, read_text, write_text
from promptdiffusion.metrics.tagger import Tagged, Tagger
from promptdiffusion.paper.catalogue import DOMAIN_FIELD, Catalogue, Domain
from promptdiffusion.progress import progress
from promptdiffusion.request import POS_TAGS


@dataclass(frozen=True, slots=True)
class TaggedText:
    source: LabelledText
    words: tuple[str, ...]  # each with the space before it, so that joining them gives the text back
    tags: tuple[str, ...]
    original: tuple[str, ...] = ()  # the words of the text that it rewords


def lower_words(text: str) -> tuple[str, ...]:
    """Split without a tagger, which `edit` does not load."""
    return tuple(re.findall(r" ?(?:\w+|\S)", " " + " ".join(text.lower().split())))


def tag_texts(texts: Sequence[LabelledText], tagger: Tagger) -> list[TaggedText]:
    """Tagging takes minutes and is the same for every rival, so it is cached."""
    plain = [text.text for text in texts]
    key = hashlib.sha256(repr((tagger.name, plain)).encode()).hexdigest()[:16]
    path = cache_folder() / f"tags-{key}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            found = []
            with progress("tagging", len(plain)) as advance:
                for tagged in tagger.tag(plain):
                    found.append(tagged)
                    advance(1)
            write_text(path, json.dumps(found))
    return [_spaced(text, Tagged(*found)) for text, found in zip(texts, json.loads(read_text(path)), strict=True)]


def _spaced(source: LabelledText, tagged: Tagged) -> TaggedText:
    words, end = [], 0
    for word in tagged.words:
        start = source.text.index(word, end)
        words.append(" " * (start > end or start == 0) + word)
        end = start + len(word)
    return TaggedText(source, tuple(words), tuple(tag if tag in POS_TAGS else "X" for tag in tagged.tags))


def catalogue_of(texts: Sequence[TaggedText]) -> Catalogue:
    values: dict[str, set[str]] = {DOMAIN_FIELD: {text.source.domain for text in texts}}
    for text in texts:
        for field, value in text.source.stated.items():
            values.setdefault(field, set()).add(value)
    domains = {}
    for name in sorted(values[DOMAIN_FIELD]):
        own = [text for text in texts if text.source.domain == name]
        domains[name] = Domain(
            fields=tuple(sorted({field for text in own for field in text.source.stated})),
            has_records=bool(own[0].source.record),
            min_words=min(len(text.words) for text in own),
            max_words=max(len(text.words) for text in own),
        )
    fields = {field: tuple(sorted(known)) for field, known in sorted(values.items())}
    return Catalogue(fields=fields, domains=domains, placeholders={})
