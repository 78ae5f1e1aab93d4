"""The prompts a text is trained with, drawn afresh each time."""

import random
from collections import defaultdict
from collections.abc import Sequence

from promptdiffusion.data.corpus import LabelledText
from promptdiffusion.prompts.prompt import WHOLE_RECORD_CLAUSE, Prompt, clause

DROPPED_SHARE = 0.12  # for classifier-free guidance
WHOLE_RECORD_SHARE = 0.4
EXAMPLE_SHARE, HIDDEN_LABEL_SHARE = 0.15, 0.25
LENGTH_SHARE = 0.4
DOMAIN_SHARE = 0.15


class PromptDraws:
    def __init__(self, texts: Sequence[LabelledText], domain: dict[str, str]) -> None:
        self._domain = list(domain.items())
        members: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        for text in texts:
            for attribute in () if text.is_variant else text.stated.items():
                members[attribute][text.text] = None
        self._classes = {attribute: list(distinct) for attribute, distinct in members.items()}

    def draw(self, target: LabelledText, word_count: int, tags: tuple[str, ...], rng: random.Random) -> Prompt:
        """A prompt names a value only where the text states it."""
        if rng.random() < DROPPED_SHARE:
            return Prompt()
        stated = list(target.stated.items())
        is_whole = target.states_whole_record and rng.random() < WHOLE_RECORD_SHARE
        named = stated if is_whole else rng.sample(stated, self._count(target, bool(tags), rng))
        examples: tuple[str, ...] = ()
        if named and rng.random() < EXAMPLE_SHARE:
            examples = self._examples(rng.choice(named), target.text, rng)
            if not is_whole and rng.random() < HIDDEN_LABEL_SHARE:
                named = []
        named = named + self._domain * (rng.random() < DOMAIN_SHARE)
        clauses = [clause(*attribute) for attribute in sorted(named)] + [WHOLE_RECORD_CLAUSE] * is_whole
        gives_length = bool(tags) or rng.random() < LENGTH_SHARE
        return Prompt(tuple(clauses), examples, tags, word_count * gives_length)

    def _count(self, target: LabelledText, has_tags: bool, rng: random.Random) -> int:
        several = rng.randint(2, max(len(target.stated), 2))
        count = rng.choices((0, 1, several), (5, 3, 2) if has_tags else (1, 6, 3))[0]
        return min(count, len(target.stated))

    def _examples(self, attribute: tuple[str, str], target: str, rng: random.Random) -> tuple[str, ...]:
        """Other texts of the class; never the target itself."""
        members = self._classes.get(attribute, [])
        count = rng.choice((1, 1, 2, 3))
        drawn = rng.sample(members, min(count + 1, len(members)))
        return tuple(text for text in drawn if text != target)[:count]
