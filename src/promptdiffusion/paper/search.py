"""Choosing the tokens: greedy, sampled, or by beam search. A text ends when the decoder ends it."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from promptdiffusion.paper.backbone import Backbone
from promptdiffusion.paper.decoder import Decoder
from promptdiffusion.paper.latent_reader import DecoderInput
from promptdiffusion.seeds import seeded_generator

TOP_K = 128
SEARCHED_WORDS = 10  # enough for a last clause
SPARE_TOKENS = 16  # past the longest training text; only a decoder stuck in a loop gets this far


@torch.no_grad()
def decode(
    decoder: Decoder,
    given: DecoderInput,
    seeds: Sequence[int],
    *,
    beams: int = 1,
    temperature: float = 0.0,
    min_p: float = 0.05,
    repeat_costs: Tensor | None = None,
    openings: Sequence[Sequence[int]] = (),
    quotas: Mapping[int, int] | None = None,
    shortlisted: bool = False,
) -> list[str]:
    """With beams and a temperature, a text of a set length is sampled up to its last words, and only those searched.

    With `repeat_costs`, one for each token of the vocabulary, a text is kept from repeating itself.
    With `openings`, each text starts with those tokens, and goes on with a new word.
    With `quotas`, each of those tokens is chosen at most so many times.
    A row is one beam of one text. Finished texts leave the batch.
    """
    backbone, device = decoder.backbone, given.plan.device
    sizes = torch.tensor([len(opening) for opening in openings] or [0] * len(seeds), device=device)
    forced, limit = backbone.pad(openings or [[]]), max(decoder.max_tokens, int(sizes.max())) + SPARE_TOKENS
    banned = [token for token in backbone.special_ids if token != backbone.end_id]
    draws = torch.stack([torch.rand(limit, generator=seeded_generator(seed, "tokens")) for seed in seeds]).to(device)
    search_from = (given.word_count - SEARCHED_WORDS) * (temperature > 0)

    slots = torch.arange(len(seeds), device=device) * beams  # a text's index times `beams`, plus the beam's rank
    tokens = backbone.with_prefix(slots.new_zeros(len(seeds), 0))
    words, scores = torch.zeros_like(slots), torch.zeros(len(seeds), device=device)
    state = decoder.start(given)
    texts: dict[int, str] = {}
    for step in range(limit):
        fresh = tokens[:, -1:] if step else tokens
        logits = decoder.logits(decoder(fresh, words[:, None].expand_as(fresh), state)[:, -1], shortlisted=shortlisted)
        logits[:, banned if step else backbone.special_ids] = -torch.inf
        if repeat_costs is not None:
            _discourage_repeats(logits, tokens[:, 2:], repeat_costs, backbone)  # the prefix holds the end marker
        for token, most in (quotas or {}).items():
            logits[(tokens == token).sum(1) >= most, token] = -torch.inf
        owners = slots // beams
        if 0 < step <= forced.shape[1]:
            _finish_word(logits, sizes[owners] == step, tokens[:, -1], backbone)
        # An end must be the decoder's first choice: beams favour short texts, and a chance end drops a fact.
        logits[logits[:, backbone.end_id] < logits.amax(-1), backbone.end_id] = -torch.inf
        # Past its count the decoder is trained to be unsure, so only its best guess is of use. A draw of 0 takes it.
        in_time = (words < given.word_count[owners]) | (given.word_count[owners] == 0)
        chosen = _sample(logits, temperature, min_p, draws[owners, step] * in_time)
        is_free = step >= sizes[owners]
        if step < forced.shape[1]:
            chosen = chosen.where(is_free, forced[owners, step])
        rows = torch.arange(len(slots), device=device)
        if beams > 1:
            ended = tokens[:, -1] == backbone.end_id
            searched = (words >= search_from[owners]) & is_free & ~ended
            gains, candidates = _continuations(logits, searched, chosen.masked_fill(ended, backbone.end_id), beams)
            slots, rows, chosen, scores = _best_beams(scores[:, None] + gains, candidates, slots, len(seeds))
        words = words[rows] + backbone.starts_word(tokens[rows, -1], chosen)
        tokens = torch.cat([tokens[rows], chosen[:, None]], 1)

        # Scores only fall, so once the best beam has ended no other can overtake it.
        winners = (slots % beams == 0) & ((chosen == backbone.end_id) | (step + 1 == limit))
        finished = slots[winners] // beams
        texts |= dict(zip(finished.tolist(), map(backbone.detokenize, tokens[winners].tolist()), strict=True))
        if len(texts) == len(seeds):
            break
        if beams > 1 or len(finished):
            kept = ~torch.isin(slots // beams, finished)
            slots, tokens, words, scores = slots[kept], tokens[kept], words[kept], scores[kept]
            state.keep(rows[kept])
    return [texts[index] for index in range(len(seeds))]


def _discourage_repeats(logits: Tensor, tokens: Tensor, costs: Tensor, backbone: Backbone) -> None:
    """A token that the text has used pays its cost. A word that would repeat a trigram is ruled out, but never a part
    of one, which would force a misspelling.
    """
    logits.scatter_(1, tokens, logits.gather(1, tokens) - costs[tokens])
    said = backbone.caseless[tokens]
    repeats = (said[:, :-2] == said[:, -2:-1]) & (said[:, 1:-1] == said[:, -1:]) & backbone.has_space[tokens[:, 2:]]
    rows, places = repeats.nonzero().T
    logits[rows, tokens[rows, places + 2]] = -torch.inf


def _finish_word(logits: Tensor, rows: Tensor, last: Tensor, backbone: Backbone) -> None:
    every_token = torch.arange(logits.shape[1], device=logits.device)
    allowed = backbone.starts_word(last[rows, None], every_token) | (every_token == backbone.end_id)
    logits[rows] = logits[rows].masked_fill(~allowed, -torch.inf)


def _sample(logits: Tensor, temperature: float, min_p: float, draws: Tensor) -> Tensor:
    if temperature == 0:
        return logits.argmax(-1)
    best, candidates = logits.topk(TOP_K)
    weights = ((best - best[:, :1]) / max(temperature, 1e-6)).exp()
    cumulative = (weights * (weights >= min_p)).cumsum(-1)
    choice = (cumulative < draws[:, None] * cumulative[:, -1:]).sum(-1, keepdim=True)
    return candidates.gather(1, choice)[:, 0]


def _continuations(logits: Tensor, searched: Tensor, settled: Tensor, beams: int) -> tuple[Tensor, Tensor]:
    """Log-likelihoods and tokens `[rows, beams]`. A row that is not searched has its settled token alone, for free."""
    gains, candidates = logits.new_full((len(logits), beams), -torch.inf), settled[:, None].repeat(1, beams)
    gains[:, 0] = 0.0
    gains[searched], candidates[searched] = logits[searched].log_softmax(-1).topk(beams)
    return gains, candidates


def _best_beams(totals: Tensor, candidates: Tensor, slots: Tensor, texts: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The slot, the parent row, the new token and the score of each text's best continuations."""
    beams = totals.shape[1]
    table = totals.new_full((texts * beams, beams), -torch.inf).index_copy(0, slots, totals)
    best, places = (part.flatten() for part in table.view(texts, -1).topk(beams))
    filled = best.isfinite().nonzero()[:, 0]
    rows = torch.searchsorted(slots, filled - filled % beams + places[filled] // beams)
    return filled, rows, candidates[rows, places[filled] % beams], best[filled]
