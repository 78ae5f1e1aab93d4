"""Extra training texts made by rule, for what E2E has too little of.

Each of its names comes with the same few facts, so values are swapped to break those ties. Few of its
texts are short, so some variants keep only their first sentence.
"""

import random
import re
from collections.abc import Sequence

from promptdiffusion.data.corpus import LabelledText
from promptdiffusion.data.e2e import YES_NO_FIELD, label
from promptdiffusion.metrics.matching import value_pattern

# Swapping a price, rating or area would contradict or garble the words around it.
SWAPPED_FIELDS = ("name", "near", "eatType", "food")
NEVER_SWAPPED = "Fast food"  # a noun, where the other cuisines are adjectives
FIRST_SENTENCE_SHARE = 0.2
# One rare token each, which BART already treats as a name. A user's own name replaces it afterwards.
PLACEHOLDERS = {"name": "Zed", "near": "Xan"}
_SENTENCE_BREAK = re.compile(r"(?<=[.!?]) (?=[A-Z])")


def with_variants(texts: Sequence[LabelledText], share: float, seed: int) -> list[LabelledText]:
    """The texts, then `share` variants for each."""
    rng = random.Random(seed)
    values = {
        field: sorted({text.record[field] for text in texts if field in text.record} - {NEVER_SWAPPED})
        for field in SWAPPED_FIELDS
    }
    # Long records that are stated in full are rare, and whole-record prompts need them most.
    weights = [len(text.record) ** 2 / 6 if text.states_whole_record else 1 for text in texts]
    several_sentences = [text for text in texts if _SENTENCE_BREAK.search(text.text)]
    variants = []
    for source in rng.choices(texts, weights, k=round(len(texts) * share)):
        if several_sentences and rng.random() < FIRST_SENTENCE_SHARE:
            source = _first_sentence(rng.choice(several_sentences))
        variants.append(_swap_values(source, values, rng))
    return [*texts, *variants]


def placeholder_variants(texts: Sequence[LabelledText], share: float, seed: int) -> list[LabelledText]:
    """`share` variants for each text, with a placeholder for the name, the landmark or both."""
    rng, variants = random.Random(f"placeholders {seed}"), []
    for source in rng.choices(texts, k=round(len(texts) * share)):
        text, record = source.text, dict(source.record)
        fields = sorted(PLACEHOLDERS.keys() & source.stated.keys())
        for field in rng.sample(fields, min(rng.choice((1, 2)), len(fields))):
            pattern = rf"(?:\bthe )?{value_pattern(record[field]).pattern}"
            text, record[field] = re.sub(pattern, PLACEHOLDERS[field], text, flags=re.IGNORECASE), PLACEHOLDERS[field]
        variants.append(label(text, record, is_variant=True))
    return variants


def _first_sentence(source: LabelledText) -> LabelledText:
    shortened = label(_SENTENCE_BREAK.split(source.text)[0], source.record)
    return shortened if "name" in shortened.stated else source


def _swap_values(source: LabelledText, values: dict[str, list[str]], rng: random.Random) -> LabelledText:
    text, record = source.text, dict(source.record)
    for field, choices in values.items():
        if source.stated.get(field) not in choices:
            continue
        old, new = record[field], rng.choice(choices)
        others = [value for other, value in record.items() if other not in (field, YES_NO_FIELD)]
        # "Indian" is also part of "Raja Indian Cuisine".
        if any(value_pattern(value).search(other) for other in others for value in (old, new)):
            continue
        # "The pub is a family restaurant" would become "The restaurant is a family restaurant".
        if value_pattern(new).search(text):
            continue
        text, record[field] = _replace(text, old, new), new
    return label(text[0].upper() + text[1:], record, is_variant=True)


def _replace(text: str, old: str, new: str) -> str:
    def with_fitting_article(match: re.Match[str]) -> str:
        article = match[1] or ""
        if article.lower() in ("a ", "an "):
            article = article[0] + ("n " if new[0] in "AEIOUaeiou" else " ")
        return new if new.startswith("The ") else article + new

    return re.sub(rf"(\b(?:an?|the) )?{value_pattern(old).pattern}", with_fitting_article, text, flags=re.IGNORECASE)
