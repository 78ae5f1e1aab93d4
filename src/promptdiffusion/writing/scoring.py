"""How likely the decoder finds texts that are already written."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch.nn.functional import cross_entropy

from promptdiffusion.controls.control import Brief
from promptdiffusion.model.backbone import padded
from promptdiffusion.model.batching import group_by_length
from promptdiffusion.model.decoder import NO_PLAN, Form
from promptdiffusion.model.model import Model
from promptdiffusion.writing.planning import encoded
from promptdiffusion.writing.prompting import hidden_for

BATCH_TOKENS = 512  # each has a logit for the whole vocabulary
BRIEFS_AT_ONCE = 16


@torch.no_grad()
def surprises(model: Model, texts: Sequence[str], briefs: Sequence[Brief]) -> list[float]:
    """Each text's loss a token with no plan, as an answer to its brief."""
    vocabulary, limit, losses = model.backbone.vocabulary, model.config.shape.max_tokens, [0.0] * len(texts)
    hidden = [hidden_for(brief, vocabulary) for brief in briefs]
    ids = [vocabulary.encode(text, own)[:limit] for text, own in zip(texts, hidden, strict=True)]
    for batch in _batches(ids, briefs):
        read = [rows[0] for rows in batch]
        asked, targets = [briefs[row] for row in read], padded([ids[row] for row in read])
        words = padded([vocabulary.words_before_each(ids[row], hidden[row]) for row in read], 0)
        with model.backbone.runtime.autocast():
            prompts = encoded(model, asked, [hidden[row] for row in read])
            form = Form.of([brief.request for brief in asked])
            memory = model.decoder.read(prompts, prompts.anchor, prompts.anchor.new_full((len(batch),), NO_PLAN), form)
            logits = model.decoder(model.inputs_for(targets.to(prompts.roles)), words.to(prompts.roles), memory)
        for own, rows in zip(logits, batch, strict=True):
            for row in rows:
                losses[row] = float(cross_entropy(own[: len(ids[row])].float(), torch.tensor(ids[row]).to(own.device)))
    return losses


def _batches(ids: Sequence[list[int]], briefs: Sequence[Brief]) -> list[list[list[int]]]:
    """Of passes. A pass reads its first text, and also scores the others, which are beginnings of that one."""
    by_brief: dict[str, list[list[int]]] = defaultdict(list)
    keys = [(repr(brief), own[:-1]) for brief, own in zip(briefs, ids, strict=True)]
    for row in sorted(range(len(ids)), key=keys.__getitem__, reverse=True):
        brief, start = keys[row]
        own = by_brief[brief]
        if own and ids[own[-1][0]][: len(start)] == start:
            own[-1].append(row)
        else:
            own.append([row])
    groups, batches = [*by_brief.values()], []
    for first in range(0, len(groups), BRIEFS_AT_ONCE):  # or a prompt would be forgotten between its texts
        passes = [own for group in groups[first : first + BRIEFS_AT_ONCE] for own in group]
        sizes = [len(ids[row]) for row, *_ in passes]
        batches += [
            [passes[n] for n in sorted(own)] for own in group_by_length(range(len(passes)), sizes, BATCH_TOKENS)
        ]
    return batches
