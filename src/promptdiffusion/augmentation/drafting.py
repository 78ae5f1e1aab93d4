"""How drafts of new rows are asked for."""

from collections.abc import Sequence
from random import Random
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch

from promptdiffusion.augmentation.labels import Labels, Source, content_words, stems, unit
from promptdiffusion.controls.control import Brief
from promptdiffusion.data.corpora.material import tidy
from promptdiffusion.metrics.exact import free_places
from promptdiffusion.request import MAX_PHRASES, MAX_VALUE_CHARACTERS, Request, TextGenerator
from promptdiffusion.settings import Sampling, Settings
from promptdiffusion.writing.forms import AnyCatalogue
from promptdiffusion.writing.writer import Order, Writer

DRAFTING = Settings(batch_size=128, temperature=1.0)  # the temperature is for the paper's form
WAYS = 4  # of asking for a draft
MATE_SHARE, MEANING_SHARE = 0.4, 0.3  # of a plan: the most that another row has, and what the label's meaning has
RIVALS, PUSH = 3, 0.4  # the nearest other labels, and how far a plan moves away from them
COPY_PENALTY = 2.2
_GUIDED, _FREE = (Sampling(plan_log_snr=level, temperature=0.6, repeat_penalty=3) for level in (1, -0.5))


class Wish(NamedTuple):
    source: Source
    way: int
    seed: int


class Drafter(Protocol):
    drafts_a_row: int

    def draft(self, wishes: Sequence[Wish]) -> list[str]: ...


class RegionDrafter:
    """For the default form, which needs no training. A draft's plan lies in its label's region, near one row."""

    drafts_a_row = 4

    def __init__(self, writer: Writer, labels: Labels) -> None:
        self._writer, self._labels, self._known = writer, labels, dict[str, np.ndarray]()
        self._centres = labels.centres(self._plans)
        self._all_centres = np.stack([*self._centres.values()])

    def draft(self, wishes: Sequence[Wish]) -> list[str]:
        self._plans([wish.source.text for wish in wishes])
        return self._writer.drafts([*map(self._order, wishes)])

    def _order(self, wish: Wish) -> Order:
        source, rng, labels = wish.source, Random(wish.seed), self._labels
        meaning, text = labels.meanings[source.label], _plainly_typed(source)
        named = {"intent": meaning} if meaning else {}
        values = [entity.value for entity in source.entities]
        # The words of the name are those that the label's other texts are likeliest to use.
        said = content_words(meaning) if labels.are_spoken else []
        unsaid = [word for word in said if not stems(word) & stems(text)]
        mate = rng.choice(labels.samples[source.label] or [source.text])
        asked: Sequence[dict[str, Any]]
        if not text:
            asked = (
                {},
                {"prompt": f"Ask about {meaning}."},
                {"keep": _few(said[:2])},
                {"prompt": f"Write a short message: {meaning}."},
            )
        else:
            is_question = text.endswith("?") and said
            asked = (
                {"edit": text, "keep": _few(values)},
                {"edit": text, "keep": _few([*values, *unsaid[:2]])},
                {
                    "examples": [text, *[mate] * (not said and mate != source.text)],
                    "keep": _few([*values, *rng.sample(said, min(len(said), 1))]),
                },
                {"like": text, "prompt": f"Ask about {meaning}." if is_question else None, "keep": _few(values)},
            )
        request = Request(**asked[wish.way])
        brief = Brief(request, {} if request.prompt or wish.way == 1 else named, {})
        plan = torch.tensor(self._plan(source, mate, rng), dtype=torch.float32)[None]
        # Left to itself, a rewording copies its source.
        cuts = tuple((place, COPY_PENALTY) for place in free_places(request.edit or "", request.keep))
        return Order(brief, wish.seed, _FREE if wish.way else _GUIDED, cuts=cuts, plan=plan)

    def _plan(self, source: Source, mate: str, rng: Random) -> np.ndarray:
        """From the row towards another and towards the label's meaning, and away from the labels that lie nearest."""
        meaning = self._labels.meanings[source.label]
        row, other, meant = self._plans([source.text or meaning, mate or meaning, meaning or source.text])
        share, centre = rng.uniform(0, MATE_SHARE), self._centres[source.label]
        plan = unit((1 - MEANING_SHARE) * ((1 - share) * row + share * other) + MEANING_SHARE * meant)
        rivals = self._all_centres[[label != source.label for label in self._centres]]
        if len(rivals):
            nearness = unit(rivals - self._all_centres.mean(0)) @ (plan - self._all_centres.mean(0))
            plan = plan + PUSH * (centre - rivals[np.argsort(-nearness)[:RIVALS]].mean(0))
        return unit(plan) * np.linalg.norm(row)

    def _plans(self, texts: Sequence[str]) -> np.ndarray:
        if new := [text for text in dict.fromkeys(texts) if text not in self._known]:
            self._known |= zip(new, self._writer.encode(new)[:, 0].cpu().numpy(), strict=True)
        return np.stack([self._known[text] for text in texts])


class PaperDrafter:
    """For the paper's form, which must have been trained on the labels, and needs more drafts to choose among."""

    drafts_a_row = 9

    def __init__(self, writer: TextGenerator, catalogue: AnyCatalogue, labels: Labels) -> None:
        self._writer, self._catalogue, self._names = writer, catalogue, labels.names

    def draft(self, wishes: Sequence[Wish]) -> list[str]:
        requests = []
        for source, way, _ in wishes:
            name = self._names[source.label].capitalize()
            like = f"{source.text} {name}." if name and not way else source.text
            requests.append(Request(attributes=dict(source.label), like=like or None))
        return self._writer.write([*map(self._catalogue.resolve, requests)], [wish.seed for wish in wishes])


def _plainly_typed(source: Source) -> str:
    """The model writes best from a text with a capital and a stop. Marked values stay as they are."""
    text = source.text.lower() if source.text.isupper() else source.text
    tidied = tidy(text) if text else ""
    return tidied if all(entity.value in tidied for entity in source.entities) else source.text


def _few(phrases: Sequence[str]) -> list[str]:
    """As many as a request takes."""
    return [phrase for phrase in phrases if len(phrase) <= MAX_VALUE_CHARACTERS // MAX_PHRASES][:MAX_PHRASES]
