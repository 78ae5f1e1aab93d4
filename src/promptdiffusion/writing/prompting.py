"""From briefs to what the model reads. Training and generation share it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from promptdiffusion.controls import prompt_for
from promptdiffusion.controls.control import Brief, in_words
from promptdiffusion.model.backbone import padded
from promptdiffusion.model.model import Model
from promptdiffusion.model.vocabulary import Hidden, Vocabulary
from promptdiffusion.request import GAP

MAX_PROMPT_TOKENS = 1024


class Prompts(NamedTuple):
    """The arguments of `Model.read`."""

    tokens: Tensor
    anchor_ids: list[list[int]]
    anchor_weights: Tensor


def hidden_for(brief: Brief, vocabulary: Vocabulary, also: Iterable[str] = ()) -> Hidden:
    return vocabulary.hidden_in(prompt_for(brief), [*brief.facts.values(), *brief.request.keep], also)


def tokenized(briefs: Sequence[Brief], hidden: Sequence[Hidden], model: Model) -> Prompts:
    encode = model.backbone.vocabulary.encode
    tokens = [encode(prompt_for(brief), own)[:MAX_PROMPT_TOKENS] for brief, own in zip(briefs, hidden, strict=True)]
    anchors = [_anchor(brief) for brief in briefs]
    columns = {text: place for place, text in enumerate(dict.fromkeys(["", *(t for own in anchors for t, _ in own)]))}
    weights = torch.zeros(len(briefs), len(columns))
    for row, own in enumerate(anchors):
        for text, weight in own:
            weights[row, columns[text]] += weight / sum(weight for _, weight in own)
    return Prompts(padded(tokens), model.planner.tokenize(list(columns)), weights)


def _anchor(brief: Brief) -> list[tuple[str, float]]:
    """The texts that a plan should lie near, with their weights."""
    request = brief.request
    if request.edit or request.fill:
        return [(request.edit or GAP.sub(" ", request.fill or ""), 1.0)]
    share = (0.5 if request.share is None else request.share) if request.towards else 0.0
    facts = [f"{in_words(field)} {value}" for field, value in brief.facts.items()]
    said = ", ".join(filter(None, [request.prompt, *map(in_words, brief.labels.values()), *facts, *request.keep]))
    texts = [(example, 1.0) for example in request.examples]
    texts += [(request.like or "", 2 * (1 - share)), (request.towards or "", 2 * share), (said, 1.0)]
    return [(text, weight) for text, weight in texts if text and weight]
