"""Choosing the tokens: greedy, sampled, or by beam search. A text ends when the decoder ends it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from promptdiffusion.models.decoder import Decoder
from promptdiffusion.models.latent_reader import DecoderInput
from promptdiffusion.seeds import seeded_generator

TOP_K = 32
MIN_P = 0.05  # a sampled token is at least this likely, relative to the likeliest
SPARE_TOKENS = 16  # past the longest training text; only a decoder stuck in a loop gets this far


@torch.no_grad()
def decode(
    decoder: Decoder, given: DecoderInput, seeds: Sequence[int], *, beams: int = 1, temperature: float = 0.0
) -> list[str]:
    """Finished texts leave the batch. With more than one beam, the temperature is not used."""
    backbone, device = decoder.backbone, given.plan.device
    limit = decoder.max_tokens + SPARE_TOKENS
    banned = [token for token in backbone.special_ids if token != backbone.end_id]
    draws = torch.stack([torch.rand(limit, generator=seeded_generator(seed, "tokens")) for seed in seeds])
    draws = draws.to(device)

    # Rows are grouped by text, best beam first. A text has one row until the first token is chosen.
    active = torch.arange(len(seeds), device=device)
    tokens = backbone.with_prefix(active.new_zeros(len(seeds), 0))
    words, scores = torch.zeros_like(active), torch.zeros(len(seeds), device=device)
    state, texts = decoder.start(given), {}
    for step in range(limit):
        fresh = tokens[:, -1:] if step else tokens
        logits = decoder.logits(decoder(fresh, words[:, None].expand_as(fresh), state)[:, -1])
        logits[:, banned if step else backbone.special_ids] = -torch.inf
        if beams > 1:
            ended = tokens[:, -1] == backbone.end_id
            rows, chosen, scores = _extend_beams(logits, scores, ended, len(active), beams, backbone.end_id)
        else:
            rows = torch.arange(len(active), device=device)
            chosen = _sample(logits, temperature, draws[active, step])
        words = words[rows] + backbone.starts_word(tokens[rows, -1], chosen)
        tokens = torch.cat([tokens[rows], chosen[:, None]], 1)

        # Scores only fall, so once the best beam has ended no other can overtake it.
        done = (chosen[::beams] == backbone.end_id) | (step + 1 == limit)
        for index, row in zip(active[done].tolist(), tokens[::beams][done].tolist(), strict=True):
            texts[index] = backbone.detokenize(row)
        if done.all():
            break
        if beams > 1 or done.any():
            kept = (~done).repeat_interleave(beams)
            active, tokens, words, scores = active[~done], tokens[kept], words[kept], scores[kept]
            state = state.select(rows[kept])
    return [texts[index] for index in range(len(seeds))]


def _sample(logits: Tensor, temperature: float, draws: Tensor) -> Tensor:
    if temperature == 0:
        return logits.max(-1).indices
    best, candidates = logits.topk(TOP_K)
    weights = ((best - best[:, :1]) / max(temperature, 1e-6)).exp()
    cumulative = (weights * (weights >= MIN_P)).cumsum(-1)
    choice = (cumulative < draws[:, None] * cumulative[:, -1:]).sum(-1, keepdim=True)
    return candidates.gather(1, choice)[:, 0]


def _extend_beams(
    logits: Tensor, scores: Tensor, ended: Tensor, texts: int, beams: int, end_id: int
) -> tuple[Tensor, Tensor, Tensor]:
    """The parent row, the new token and the log-likelihood of each text's best continuations."""
    gains, candidates = logits.log_softmax(-1).topk(beams)
    # An ended beam has one continuation, which costs nothing.
    gains[ended], candidates[ended] = -torch.inf, end_id
    gains[ended, 0] = 0.0
    best, places = (scores[:, None] + gains).view(texts, -1).topk(beams)
    first_rows = torch.arange(texts, device=logits.device)[:, None] * (len(logits) // texts)
    return (
        (first_rows + places // beams).flatten(),
        candidates.view(texts, -1).gather(1, places).flatten(),
        best.flatten(),
    )
