"""The decoder as a language model: with a blank plan it knows only the manner of the texts that it was trained on."""

from collections.abc import Sequence

import torch

from promptdiffusion.model.batching import group_by_length
from promptdiffusion.paper.latent_reader import PLAN_LOG_SNR, DecoderInput
from promptdiffusion.paper.model import PaperModel

BATCH_TOKENS = 512


@torch.no_grad()
def surprise(model: PaperModel, texts: Sequence[str]) -> list[float]:
    """Each text's loss a token."""
    backbone, codec, losses = model.backbone, model.config.codec, [0.0] * len(texts)
    ids = [row[: codec.max_tokens] for row in backbone.tokenize(texts)] if texts else []
    for batch in group_by_length(range(len(ids)), [len(row) for row in ids], BATCH_TOKENS):
        blank = torch.zeros(len(batch), codec.plan_vectors, codec.latent_width, device=backbone.runtime.device)
        given = DecoderInput.of(blank, codec.plan_vectors, blank[:, 0, 0] + min(PLAN_LOG_SNR), [0] * len(batch))
        with backbone.runtime.autocast():
            totals = model.codec.decoder.token_losses(backbone.pad([ids[index] for index in batch]), given).sum(1)
        for index, total in zip(batch, totals.tolist(), strict=True):
            losses[index] = total / (len(ids[index]) + 1)
    return losses
