"""BART's decoder, adapted to write a latent out as text.

The layers are run here, not by `transformers`, because every one of them takes a nudge from the latent.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear

from promptdiffusion.model.layers import attend
from promptdiffusion.paper.backbone import Backbone
from promptdiffusion.paper.config import CodecConfig
from promptdiffusion.paper.latent_reader import DecoderInput, LatentReader, Reading
from promptdiffusion.paper.lora import AdaptedLinear
from promptdiffusion.paper.packed import Linear, packed_linear


@dataclass
class DecoderState:
    """A batch part-way through its texts."""

    reading: Reading
    memory: list[Tensor]  # each layer's keys and values for the plan and the wording
    memory_mask: Tensor | None
    past: list[Tensor]  # each layer's keys and values for the tokens so far

    def select(self, rows: Tensor) -> "DecoderState":
        memory, past = [layer[rows] for layer in self.memory], [layer[rows] for layer in self.past]
        mask = None if self.memory_mask is None else self.memory_mask[rows]
        return DecoderState(self.reading.select(rows), memory, mask, past)


class AdaptedLayer(nn.Module):
    def __init__(self, rank: int, frozen: Any) -> None:
        super().__init__()
        own, cross = frozen.self_attn, frozen.encoder_attn
        self._heads = own.num_heads
        self._activation = frozen.activation_fn.forward
        self._norms = (frozen.self_attn_layer_norm, frozen.encoder_attn_layer_norm, frozen.final_layer_norm)
        self.query_key_value = AdaptedLinear(rank, own.q_proj, own.k_proj, own.v_proj)
        self.out = AdaptedLinear(rank, own.out_proj)
        self.cross_query = AdaptedLinear(rank, cross.q_proj)
        self.cross_key_value = AdaptedLinear(rank, cross.k_proj, cross.v_proj)
        self.cross_out = AdaptedLinear(rank, cross.out_proj)
        self.expand = AdaptedLinear(rank, frozen.fc1)
        self.contract = AdaptedLinear(rank, frozen.fc2)

    def forward(self, hidden: Tensor, memory: Tensor, mask: Tensor | None, past: Tensor) -> tuple[Tensor, Tensor]:
        """Takes a whole prefix with an empty `past`, or one further token."""
        width, is_prefix = hidden.shape[-1], past.shape[1] == 0
        queries, own = self.query_key_value(hidden).split([width, 2 * width], -1)
        own = own if is_prefix else torch.cat([past, own], 1)
        hidden = self._norms[0](hidden + self.out(attend(queries, own, self._heads, causal=is_prefix)))
        hidden = self._norms[1](hidden + self.cross_out(attend(self.cross_query(hidden), memory, self._heads, mask)))
        return self._norms[2](hidden + self.contract(self._activation(self.expand(hidden)))), own


class Decoder(nn.Module):
    def __init__(self, config: CodecConfig, backbone: Backbone) -> None:
        super().__init__()
        self.backbone, self.max_tokens = backbone, config.max_tokens
        frozen_layers = backbone.bart.decoder.layers
        self.reader = LatentReader(config, backbone.width, len(frozen_layers) + 1)
        self.layers = nn.ModuleList(AdaptedLayer(config.lora_rank, layer) for layer in frozen_layers)
        self._output_layer: Linear = partial(linear, weight=backbone.bart.shared.weight)
        self._shortlist: tuple[Tensor, Linear] | None = None

    def start(self, given: DecoderInput) -> DecoderState:
        reading = self.reader.start(given)
        memory, mask = self.reader.memory(given, reading)
        memories = [layer.get_submodule("cross_key_value")(memory) for layer in self.layers]
        return DecoderState(reading, memories, mask, [m[:, :0] for m in memories])

    def forward(self, tokens: Tensor, words: Tensor, state: DecoderState) -> Tensor:
        """Final states `[B, T, H]` for `tokens`, with `words` begun at each. Advances `state`."""
        bart = self.backbone.bart.decoder
        first = state.past[0].shape[1] + bart.embed_positions.offset
        positions = bart.embed_positions.weight[first : first + tokens.shape[1]]
        embedded = bart.embed_tokens(tokens)
        hidden = bart.layernorm_embedding(embedded + positions)
        *nudges, last_nudge = self.reader.nudges(self.reader.follow(embedded, words, state.reading))
        for index, (layer, nudge) in enumerate(zip(self.layers, nudges, strict=True)):
            hidden, state.past[index] = layer(hidden + nudge, state.memory[index], state.memory_mask, state.past[index])
        return hidden + last_nudge + state.reading.leaning

    def logits(self, hidden: Tensor, *, shortlisted: bool = False) -> Tensor:
        """Scores over BART's whole vocabulary. A token that is left off the shortlist gets minus infinity."""
        if not (shortlisted and self._shortlist):
            return self._output_layer(hidden).float()
        ids, layer = self._shortlist
        scores = layer(hidden).float()
        logits = scores.new_full((*scores.shape[:-1], self.backbone.vocabulary_size), -torch.inf)
        return logits.index_copy_(-1, ids, scores)

    def set_shortlist(self, tokens: Iterable[int]) -> None:
        table = self.backbone.bart.shared.weight.data
        ids = torch.tensor(sorted({self.backbone.end_id, *tokens} & {*range(len(table))}), device=table.device)
        self._shortlist = ids, packed_linear(table[ids], int8=True)

    def forced_states(self, tokens: Tensor, given: DecoderInput) -> Tensor:
        """The states `[B, T + 1, H]` from which each token and the end marker are predicted."""
        inputs, words, _ = self.backbone.teacher_forced(tokens)
        return self(inputs, words, self.start(given))[:, 1:].contiguous()

    def token_losses(self, tokens: Tensor, given: DecoderInput) -> Tensor:
        """The negative log-likelihood `[B, T + 1]` of each token and of the end marker; zero on padding."""
        logits, targets = self.logits(self.forced_states(tokens, given)), self.backbone.teacher_forced(tokens)[2]
        losses = cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="none").view_as(targets)
        return losses * (targets != self.backbone.pad_id)

    def merge_adapters(self, *, int8: bool = False) -> None:
        """Make ready for generation. The decoder no longer trains afterwards."""
        self._output_layer = packed_linear(self.backbone.bart.shared.weight.data, int8=int8)
        if int8:
            self.reader.round_to_int8(self.backbone.runtime.dtype)
        for module in self.modules():
            if isinstance(module, AdaptedLinear):
                module.merge(int8=int8)
