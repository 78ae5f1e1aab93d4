"""Choosing the tokens: greedy, sampled or by beam search, and under constraints."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from promptdiffusion.model.decoder import Memory
from promptdiffusion.model.model import Model
from promptdiffusion.model.vocabulary import Hidden, Vocabulary
from promptdiffusion.seeds import seeded_generator
from promptdiffusion.settings import Sampling

TOP_K = 32
PULL, PULL_A_STEP = 2.0, 2.5  # on the logit of a forced string: at first, and more for each step that it is overdue


@dataclass(frozen=True)
class Slot:
    """One text to write."""

    seed: int
    hidden: Hidden = ()
    forced: int = 0  # the text may not end without the first so many hidden strings
    discouraged: tuple[tuple[int, int, float], ...] = ()  # a token, one that follows it, and a penalty on its logit


class _Beam(NamedTuple):
    slot: int
    ids: tuple[int, ...] = ()
    score: float = 0.0
    words: int = 0  # counted only where a length is asked for
    overdue: int = 0  # steps since the decoder wanted to end with a forced string missing


@torch.no_grad()
def search(model: Model, memory: Memory, slots: Sequence[Slot], sampling: Sampling) -> list[list[str]]:
    """Each slot's finished beams, best first.

    A temperature is Gumbel noise on the scores: with one beam that is sampling, and with more it varies the search.
    Finished beams leave the batch, and so do those that are already too long to win.
    """
    vocabulary, device, limit = model.backbone.vocabulary, memory.plan.device, model.config.shape.max_tokens
    generators = [seeded_generator(slot.seed, "tokens") for slot in slots]
    counts = memory.form.word_count.tolist()

    def length_error(beam: _Beam) -> int:
        return abs(beam.words - counts[beam.slot])

    def merit(beam: _Beam) -> tuple[int, float]:
        """The length comes first, since a text that runs on past it often has the better mean score."""
        return -length_error(beam), beam.score / len(beam.ids)

    live, finished = [_Beam(index) for index in range(len(slots))], [list[_Beam]() for _ in slots]
    decoding = model.backbone.begin(memory.attended)
    for step in range(limit):
        last = [(beam.ids[-1] if step else model.backbone.start_id, beam.words, beam.slot) for beam in live]
        tokens, words, texts = torch.tensor(last, device=device).T
        scores = decoding.step(tokens[:, None], model.decoder.nudges(words[:, None], memory, texts))
        logits = model.decoder.logits(scores)[:, -1, : vocabulary.size].float().cpu()
        live = [_constrain(logits[row], b, slots[b.slot], vocabulary, sampling, limit) for row, b in enumerate(live)]
        likelihoods, choices = logits.log_softmax(-1).topk(min(TOP_K, vocabulary.size))
        rows_of: dict[int, list[int]] = {}
        for row, beam in enumerate(live):
            rows_of.setdefault(beam.slot, []).append(row)
        parents, grown = [], []
        for slot, rows in rows_of.items():
            gains = _varied(likelihoods[rows], sampling, generators[slot])
            totals = (gains + torch.tensor([live[row].score for row in rows])[:, None]).flatten()
            best, places = totals.topk(min(sampling.beams - len(finished[slot]), int(totals.isfinite().sum())))
            for score, place in zip(best.tolist(), places.tolist(), strict=True):
                row = rows[place // gains.shape[1]]
                token = int(choices[row, place % gains.shape[1]])
                ids = (*live[row].ids, token)
                begun = vocabulary.words_in(ids, slots[slot].hidden) if counts[slot] else 0
                beam = live[row]._replace(ids=ids, score=score, words=begun)
                if token == vocabulary.end_id or step + 1 == limit:
                    finished[slot].append(beam)
                elif not any(beam.words - counts[slot] > length_error(done) for done in finished[slot]):
                    parents.append(row)
                    grown.append(beam)
        if not grown:
            break
        if parents != list(range(len(live))):
            decoding.keep(parents)
        live = grown
    return [
        [vocabulary.decode(beam.ids, slot.hidden) for beam in sorted(beams, key=merit, reverse=True)]
        for beams, slot in zip(finished, slots, strict=True)
    ]


def _constrain(
    logits: Tensor, beam: _Beam, slot: Slot, vocabulary: Vocabulary, sampling: Sampling, limit: int
) -> _Beam:
    """Changes one row of logits in place."""
    first, end = vocabulary.first_placeholder, vocabulary.end_id
    usable = [end] * bool(beam.ids) + list(range(first, first + len(slot.hidden)))
    scores = logits[usable]
    logits[vocabulary.reserved_ids] = -torch.inf
    logits[usable] = scores
    if sampling.repeat_penalty:
        ids = beam.ids
        again = [ids[place + 3] for place in range(len(ids) - 3) if ids[place : place + 3] == ids[-3:]]
        logits[again] -= sampling.repeat_penalty
    for before, token, penalty in slot.discouraged:
        if beam.ids[-1:] == (before,) or (before < 0 and not beam.ids):
            logits[token] -= penalty
    wants_end = bool(logits.argmax() == end)
    missing = [id_ for id_ in range(first, first + slot.forced) if id_ not in beam.ids]
    # An end must be the decoder's first choice: beams favour short texts, and a chance end drops a fact.
    if missing or not wants_end:
        logits[end] = -torch.inf
    if missing:
        is_last_chance = limit - len(beam.ids) <= len(missing)
        logits[missing] += 1e4 if is_last_chance else PULL + PULL_A_STEP * beam.overdue
        return beam._replace(overdue=beam.overdue + 1 if wants_end or beam.overdue else 0)
    return beam


def _varied(likelihoods: Tensor, sampling: Sampling, generator: torch.Generator) -> Tensor:
    """Log-likelihoods `[beams, K]`, best first, with the noise of the temperature."""
    if not sampling.temperature:
        return likelihoods
    noise = -torch.rand(likelihoods.shape, generator=generator).clamp(min=1e-9).log().neg().log()
    is_unlikely = ((likelihoods - likelihoods[:, :1]) / sampling.temperature).exp() < sampling.min_p
    return (likelihoods + sampling.temperature * noise).masked_fill(is_unlikely, -torch.inf)
