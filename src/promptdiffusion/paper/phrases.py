"""Constrained decoding: a phrase that a draft lacks is put where it fits best, and the text goes on from there."""

from collections.abc import Callable, Sequence

from torch import Tensor

from promptdiffusion.metrics.matching import has_phrase
from promptdiffusion.paper.decoder import Decoder
from promptdiffusion.paper.latent_reader import DecoderInput

PLACES = 4  # that are written out for each phrase

Continue = Callable[[Sequence[int], Sequence[Sequence[int]]], list[str]]  # these rows of the batch, from these openings


def with_phrases(
    drafts: Sequence[str], phrases: Sequence[Sequence[str]], decoder: Decoder, given: DecoderInput, go_on: Continue
) -> list[str]:
    """Each round settles one more phrase of a text, and all that stands before it, so every phrase ends up there."""
    backbone, texts, settled = decoder.backbone, list(drafts), [0] * len(drafts)
    for _ in range(max(map(len, phrases))):
        rows: list[int] = []
        openings: list[list[int]] = []
        for row, text in enumerate(texts):
            if lacking := [phrase for phrase in phrases[row] if not has_phrase(text, phrase)]:
                tokens, phrase = backbone.tokenize([text, max(lacking, key=len)])
                places = _best_places(decoder, given.select([row]), tokens, settled[row], phrase[0])
                rows += [row] * len(places)
                openings += [tokens[:place] + phrase for place in places]
        if not rows:
            break
        written = go_on(rows, openings)
        losses = decoder.mean_losses(backbone.tokenize(written), given.select(rows))
        for _, row, text, opening in sorted(zip(losses, rows, written, openings, strict=True), reverse=True):
            texts[row], settled[row] = text, len(backbone.tokenize([backbone.detokenize(opening)])[0])
    return texts


def _best_places(decoder: Decoder, given: DecoderInput, tokens: list[int], earliest: int, first: int) -> list[int]:
    """The places between words at which the decoder finds the token `first` likeliest."""
    padded = decoder.backbone.pad([tokens])
    likelihoods: Tensor = decoder.logits(decoder.forced_states(padded, given))[0].log_softmax(-1)[:, first]
    is_gap = (decoder.backbone.has_space[padded[0]] | (padded[0] == decoder.backbone.full_stop_id)).tolist()
    places = [*(place for place in range(earliest, len(tokens)) if is_gap[place]), len(tokens)]
    return sorted(places, key=lambda place: -likelihoods[place])[:PLACES]
