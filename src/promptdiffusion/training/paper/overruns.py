"""Teaching the decoder that words past the count are unlikely.

No real text is in mid-phrase when its countdown ends, so the decoder would finish such a phrase as confidently as
any other, and beam search would see no reason to avoid it.
"""

from dataclasses import replace

import torch
from torch import Tensor

from promptdiffusion.paper.decoder import Decoder
from promptdiffusion.paper.latent_reader import DecoderInput
from promptdiffusion.training.paper.candidates import Candidates

OVERRUN_SHARE = 0.25  # of the texts with a length and no skeleton
OVERRUN_WORDS = range(3, 8)
SHORTEST_COUNT = 6
SMOOTHING = 0.97  # below 1, so that the right token stays the likeliest and a late text still ends its sentence


def candidate_logits(decoder: Decoder, tokens: Tensor, given: DecoderInput, candidates: Candidates) -> Tensor:
    table = decoder.backbone.bart.shared.weight[candidates.ids]
    return torch.nn.functional.linear(decoder.forced_states(tokens, given), table).float() + candidates.log_weights


def losses_with_overruns(
    decoder: Decoder, tokens: Tensor, given: DecoderInput, candidates: Candidates, generator: torch.Generator
) -> Tensor:
    """Token losses `[B, T + 1]`. Some texts get too low a count, and are scored only past it, on smoothed targets."""
    drawn = (torch.rand(len(tokens), generator=generator) < OVERRUN_SHARE).to(tokens.device)
    excess = torch.randint(OVERRUN_WORDS.start, OVERRUN_WORDS.stop, drawn.shape, generator=generator).to(tokens.device)
    overruns = drawn & (given.word_count - excess >= SHORTEST_COUNT) & ~given.skeleton.flatten(1).any(1)
    counts = given.word_count - excess * overruns

    logits = candidate_logits(decoder, tokens, replace(given, word_count=counts), candidates)
    losses = candidates.losses(logits)
    own = logits.gather(-1, candidates.targets[..., None])[..., 0]
    flat_losses = losses + own - logits[..., : candidates.common].mean(-1)
    inputs, words, _ = decoder.backbone.teacher_forced(tokens)
    is_late = ((words > counts[:, None]) & (inputs != decoder.backbone.full_stop_id))[:, 1:]
    return torch.where(overruns[:, None], losses.lerp(flat_losses, SMOOTHING) * is_late, losses)
