"""BART's decoder, adapted to write a latent out as text."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear

from promptdiffusion.model.batching import group_by_length
from promptdiffusion.paper.backbone import Backbone
from promptdiffusion.paper.config import CodecConfig
from promptdiffusion.paper.latent_reader import DecoderInput, LatentReader, Reading

BATCH_TOKENS = 512  # whose logits are held together
# Each adapter's stored name, and the layers that share it. Checkpoints number the optimizer's state in this order.
ADAPTERS = {
    "query_key_value": ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    "out": ("self_attn.out_proj",),
    "cross_query": ("encoder_attn.q_proj",),
    "cross_key_value": ("encoder_attn.k_proj", "encoder_attn.v_proj"),
    "cross_out": ("encoder_attn.out_proj",),
    "expand": ("fc1",),
    "contract": ("fc2",),
}


@dataclass
class DecoderState:
    """A batch part-way through its texts."""

    reading: Reading
    memory: Tensor  # [B, S, H]: the plan and the wording
    memory_mask: Tensor | None
    cache: Any

    def keep(self, rows: Tensor) -> None:
        self.reading, self.memory = self.reading.select(rows), self.memory[rows]
        self.memory_mask = None if self.memory_mask is None else self.memory_mask[rows]
        self.cache.reorder_cache(rows)


class Decoder(nn.Module):
    """Its state is the reader and the adapters. BART's modules are no part of it, so they are never saved."""

    def __init__(self, config: CodecConfig, backbone: Backbone) -> None:
        # Slow to import, and the default model starts without `peft` and `transformers`.
        from promptdiffusion.paper.adapters import adapter_weights, add_adapters, merge_adapters

        super().__init__()
        self.backbone, self.max_tokens = backbone, config.max_tokens
        # Several models may use one backbone, so each adapts its own copy of the modules, over the same weights.
        bart = deepcopy(backbone.bart.decoder, {id(weight): weight for weight in backbone.bart.parameters()})
        if backbone.runtime.device.type == "cpu":
            bart.set_attn_implementation("eager")  # for texts this short, the fused kernel is the slower
        add_adapters(bart, config.lora_rank)
        self.reader = LatentReader(config, backbone.width, len(bart.layers) + 1)
        self.layers = nn.ModuleList()
        for index, layer in enumerate(bart.layers):
            weights = {name: adapter_weights(*map(layer.get_submodule, paths)) for name, paths in ADAPTERS.items()}
            self.layers.append(nn.ModuleDict(weights))
            layer.register_forward_pre_hook(partial(_nudge_layer, index), with_kwargs=True)
        self._run, self.merge_adapters = bart.forward, partial(merge_adapters, bart)
        self._shortlist: tuple[Tensor, Tensor] | None = None

    def start(self, given: DecoderInput) -> DecoderState:
        from transformers import DynamicCache, EncoderDecoderCache

        reading, cache = self.reader.start(given), EncoderDecoderCache(DynamicCache(), DynamicCache())
        return DecoderState(reading, *self.reader.memory(given, reading), cache)

    def forward(self, tokens: Tensor, words: Tensor, state: DecoderState) -> Tensor:
        """Final states `[B, T, H]` for `tokens`, with `words` begun at each. Advances `state`."""
        embedded = self.backbone.bart.decoder.embed_tokens(tokens)
        nudges = self.reader.nudges(self.reader.follow(embedded, words, state.reading))
        output = self._run(
            inputs_embeds=embedded,
            encoder_hidden_states=state.memory,
            encoder_attention_mask=state.memory_mask,
            cache=state.cache,
            nudges=nudges,
        )
        return output.last_hidden_state + nudges[-1] + state.reading.leaning

    def logits(self, hidden: Tensor, *, shortlisted: bool = False) -> Tensor:
        """Scores over BART's whole vocabulary. A token that is left off the shortlist gets minus infinity."""
        if not (shortlisted and self._shortlist):
            return linear(hidden, self.backbone.bart.shared.weight).float()
        ids, table = self._shortlist
        scores = linear(hidden, table).float()
        logits = scores.new_full((*scores.shape[:-1], self.backbone.vocabulary_size), -torch.inf)
        return logits.index_copy_(-1, ids, scores)

    def set_shortlist(self, tokens: Iterable[int]) -> None:
        table = self.backbone.bart.shared.weight.data
        ids = torch.tensor(sorted({self.backbone.end_id, *tokens} & {*range(len(table))}), device=table.device)
        self._shortlist = ids, table[ids]

    def forced_states(self, tokens: Tensor, given: DecoderInput) -> Tensor:
        """The states `[B, T + 1, H]` from which each token and the end marker are predicted."""
        inputs, words, _ = self.backbone.teacher_forced(tokens)
        return self(inputs, words, self.start(given))[:, 1:].contiguous()

    def token_losses(self, tokens: Tensor, given: DecoderInput) -> Tensor:
        """The negative log-likelihood `[B, T + 1]` of each token and of the end marker; zero on padding."""
        logits, targets = self.logits(self.forced_states(tokens, given)), self.backbone.teacher_forced(tokens)[2]
        losses = cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="none").view_as(targets)
        return losses * (targets != self.backbone.pad_id)

    def mean_losses(self, ids: Sequence[Sequence[int]], given: DecoderInput) -> list[float]:
        """Each text's loss a token."""
        losses: dict[int, float] = {}
        for rows in group_by_length(range(len(ids)), [len(row) + 1 for row in ids], BATCH_TOKENS):
            totals = self.token_losses(self.backbone.pad([ids[row] for row in rows]), given.select(rows)).sum(1)
            losses |= {row: total / (len(ids[row]) + 1) for row, total in zip(rows, totals.tolist(), strict=True)}
        return [losses[row] for row in range(len(ids))]


def _nudge_layer(index: int, _: nn.Module, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, Any]:
    """BART hands every layer the keywords that it does not know."""
    return (inputs[0] + keywords.pop("nudges")[index], *inputs[1:]), keywords
