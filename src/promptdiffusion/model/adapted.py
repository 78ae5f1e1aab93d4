"""The pretrained models under `transformers`. The backbone is frozen, with low-rank adapters on its linear layers."""

import hashlib
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from torch import Tensor, nn
from torch.nn.functional import pad
from transformers import AutoModel, AutoModelForSeq2SeqLM
from transformers.activations import NewGELUActivation

from promptdiffusion.model.backbone import NUDGE_SCALE, PADDING, Attended, Backbone, Nudges, Scores, padded, size_of
from promptdiffusion.model.batching import group_by_length
from promptdiffusion.model.pretrained import load_pretrained
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.model.vocabulary import Vocabulary

EMBEDDED_TOKENS = 8192  # in a batch


@dataclass
class _Pass:
    """What the hooks add in one thread's pass, and what they find."""

    nudges: Nudges
    states: Tensor


_pass: ContextVar[_Pass] = ContextVar("pass")


class AdaptedBackbone(Backbone):
    """It trains, runs on every device, and is the reference for a converted one."""

    def __init__(self, name_or_folder: str, rank: int, runtime: Runtime) -> None:
        super().__init__()
        self.name, self.runtime = name_or_folder, runtime
        self.network, tokenizer = load_pretrained(name_or_folder, AutoModelForSeq2SeqLM, runtime.dtype)
        if runtime.device.type == "cpu":
            self.network.set_attn_implementation("eager")  # for texts this short, the fused kernel is the slower
        self.vocabulary = Vocabulary.of(tokenizer)
        output_layer = self.network.get_output_embeddings()
        layers = next(module for module in self.network.get_decoder().modules() if isinstance(module, nn.ModuleList))
        self.width, self.depth = output_layer.in_features, len(layers)
        self.start_id = self.network.config.decoder_start_token_id
        last = self.network.get_input_embeddings().weight[-1].bfloat16()  # the same in fp32 and bf16
        self.fingerprint = hashlib.sha256(repr(last.tolist()).encode()).hexdigest()[:16]
        linear = [n for n, m in self.network.named_modules() if isinstance(m, nn.Linear) and m is not output_layer]
        self.network.requires_grad_(False)
        inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=linear), self.network)
        for weight in self.network.parameters():
            if weight.requires_grad:
                weight.data = weight.data.float()
        for name, module in list(self.network.named_modules()):
            if isinstance(module, LoraLayer):
                module.cast_input_dtype_enabled = False  # autocast would only cast it back
            elif isinstance(module, NewGELUActivation):
                self.network.set_submodule(name, nn.GELU("tanh"))  # the same function, in one pass and not eight
        for index, layer in enumerate(layers):
            layer.register_forward_pre_hook(partial(_nudge_layer, index))
        output_layer.register_forward_pre_hook(_nudge_output)

    def encode(self, tokens: Tensor) -> Tensor:
        encoder = self.network.get_encoder()
        return encoder(input_ids=tokens.clamp(min=0), attention_mask=tokens != PADDING).last_hidden_state

    def scores(self, tokens: Tensor, attended: Attended, nudges: Nudges) -> Scores:
        return _Decoding(self.network, attended, is_cached=False).step(tokens.clamp(min=0), nudges)

    def begin(self, attended: Attended) -> "_Decoding":
        return _Decoding(self.network, attended, is_cached=True)

    def merge_adapters(self) -> None:
        for module in self.network.modules():
            if isinstance(module, LoraLayer) and not module.merged:
                module.merge()


class _Decoding:
    def __init__(self, network: Any, attended: Attended, *, is_cached: bool) -> None:
        self._run, self._sources = partial(network, use_cache=is_cached), list(range(len(attended.states)))
        self._states = torch.cat([attended.soft_tokens.to(attended.states), attended.states], 1)
        self._mask = pad(attended.mask, (attended.soft_tokens.shape[1], 0), value=True)
        self._cache: Any = None

    def step(self, tokens: Tensor, nudges: Nudges) -> Scores:
        own = _Pass(nudges, torch.empty(0))
        given = _pass.set(own)
        try:
            output = self._run(
                encoder_outputs=(self._states,),
                attention_mask=self._mask,
                decoder_input_ids=tokens,
                cache=self._cache,
            )
        finally:
            _pass.reset(given)
        self._cache = output.past_key_values
        return Scores(output.logits, own.states)

    def keep(self, parents: Sequence[int]) -> None:
        kept, sources = torch.tensor(parents, device=self._states.device), [self._sources[row] for row in parents]
        self._cache.self_attention_cache.reorder_cache(kept)
        if sources != self._sources:  # a text's beams share their prompt
            self._cache.cross_attention_cache.reorder_cache(kept)
            self._states, self._mask, self._sources = self._states[kept], self._mask[kept], sources


def _nudge_layer(index: int, _: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    nudges = _pass.get().nudges
    return _nudged(inputs[0], nudges.for_layers * nudges.gains[index]), *inputs[1:]


def _nudge_output(_: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
    own = _pass.get()
    own.states = _nudged(inputs[0], own.nudges.for_output)
    return own.states


def _nudged(hidden: Tensor, nudge: Tensor) -> Tensor:
    return hidden + (NUDGE_SCALE * size_of(hidden) * nudge).to(hidden)


class PretrainedEmbedder:
    def __init__(self, name_or_folder: str, runtime: Runtime) -> None:
        network, tokenizer = load_pretrained(name_or_folder, AutoModel, runtime.dtype)
        self.network, self.tokenizer = network.to(runtime.device), tokenizer.backend_tokenizer
        self.width: int = network.config.hidden_size

    def summed_states(self, ids: Sequence[Sequence[int]]) -> Tensor:
        sums = torch.zeros(len(ids), self.width, device=self.network.device)
        for rows in group_by_length(range(len(ids)), [len(row) for row in ids], EMBEDDED_TOKENS):
            tokens = padded([ids[row] for row in rows]).to(sums.device)
            states = self.network(tokens.clamp(min=0), attention_mask=tokens != PADDING).last_hidden_state
            sums[rows] = (states.float() * (tokens != PADDING)[..., None]).sum(1)
        return sums
