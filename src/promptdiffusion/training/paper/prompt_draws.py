"""The prompts a text is trained with, drawn afresh each time."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence

from promptdiffusion.data.corpus import LabelledText
from promptdiffusion.paper.catalogue import DOMAIN_FIELD
from promptdiffusion.paper.prompt import WHOLE_RECORD_CLAUSE, Prompt, clause

DROPPED_SHARE = 0.12  # for classifier-free guidance
WHOLE_RECORD_SHARE = 0.4
LENGTH_SHARE = 0.4
DOMAIN_SHARE = 0.15
# The shares with examples and with a text to resemble. A record has many classes, so its examples say little.
EXAMPLE_SHARE, LIKE_SHARE = 0.35, 0.25
RECORD_EXAMPLE_SHARE, RECORD_LIKE_SHARE = 0.08, 0.08
HIDDEN_LABEL_SHARE = 0.6  # of those; with the label in sight, an example of the class would be ignored
OWN_TEXT_SHARE = 0.5  # of the texts to resemble; in a small corpus even the nearest other text is far off


class PromptDraws:
    def __init__(
        self,
        texts: Sequence[LabelledText],
        neighbours: Mapping[str, Sequence[str]],
        placeholders: Mapping[str, str],
        *,
        one_example: bool = False,
    ) -> None:
        self._neighbours, self._placeholders = neighbours, placeholders.items()
        self._example_counts = (1,) if one_example else (1, 1, 2, 3, 3, 5)
        members: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        for text in texts:
            for attribute in () if text.is_variant else text.stated.items():
                members[attribute][text.text] = None
        self._classes = {attribute: list(distinct) for attribute, distinct in members.items()}

    def draw(self, target: LabelledText, word_count: int, tags: tuple[str, ...], rng: random.Random) -> Prompt:
        """A prompt names a value only where the text states it. It always names a placeholder, or any text might."""
        reserved = target.stated.items() & self._placeholders if target.record else set()
        if rng.random() < DROPPED_SHARE and not reserved:
            return Prompt()
        stated = list(target.stated.items())
        is_whole = bool(stated) and target.states_whole_record and rng.random() < WHOLE_RECORD_SHARE
        named = stated if is_whole else rng.sample(stated, self._count(target, bool(tags), rng))
        examples, like = self._texts(target, named, rng)
        hides_label = (examples or like) and not is_whole and rng.random() < HIDDEN_LABEL_SHARE
        attributes = reserved | set(() if hides_label else named)
        # A prompt that leaves the domain open is the rare case, or guidance would have nothing to push away from.
        if target.domain and rng.random() < (DOMAIN_SHARE if attributes or examples or like else 1 - DOMAIN_SHARE):
            attributes.add((DOMAIN_FIELD, target.domain))
        clauses = [clause(*attribute) for attribute in sorted(attributes)] + [WHOLE_RECORD_CLAUSE] * is_whole
        gives_length = bool(tags) or rng.random() < (LENGTH_SHARE if target.record else LENGTH_SHARE / 2)
        return Prompt(tuple(clauses), examples, tags, word_count * gives_length, like)

    def _count(self, target: LabelledText, has_tags: bool, rng: random.Random) -> int:
        several = rng.randint(2, max(len(target.stated), 2))
        count = rng.choices((0, 1, several), (5, 3, 2) if has_tags else (1, 6, 3))[0]
        return min(count, len(target.stated))

    def _texts(
        self, target: LabelledText, named: list[tuple[str, str]], rng: random.Random
    ) -> tuple[tuple[str, ...], str]:
        """Examples of a named class, which are never the target itself, or a text to resemble, or neither."""
        shares = (RECORD_EXAMPLE_SHARE, RECORD_LIKE_SHARE) if target.record else (EXAMPLE_SHARE, LIKE_SHARE)
        draw = rng.random()
        if draw < shares[0] and named:
            members, count = self._classes.get(rng.choice(named), []), rng.choice(self._example_counts)
            drawn = rng.sample(members, min(count + 1, len(members)))
            return tuple(text for text in drawn if text != target.text)[:count], ""
        if draw > 1 - shares[1]:
            nearest = self._neighbours.get(target.text)
            return (), rng.choice(nearest) if nearest and rng.random() > OWN_TEXT_SHARE else target.text
        return (), ""
