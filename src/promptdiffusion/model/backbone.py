"""A pretrained encoder-decoder of `transformers`, frozen, with low-rank adapters on its linear layers."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForSeq2SeqLM
from transformers.activations import NewGELUActivation

from promptdiffusion.model.pretrained import load_pretrained
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.model.vocabulary import Vocabulary

PADDING = -1


@dataclass(frozen=True)
class EncodedPrompts:
    states: Tensor  # [B, P, H]
    roles: Tensor  # [B, P]: zero on padding
    anchor: Tensor  # [B, K, D]: the plan of the prompt's own words, or the mean plan of its examples

    def select(self, rows: Tensor) -> "EncodedPrompts":
        return EncodedPrompts(self.states[rows], self.roles[rows], self.anchor[rows])

    def withheld(self, rows: Tensor) -> "EncodedPrompts":
        """With no prompt in these rows, as classifier-free guidance needs."""
        return EncodedPrompts(self.states, self.roles * ~rows[:, None], self.anchor * ~rows[:, None, None])


class Backbone(nn.Module):
    def __init__(self, name_or_folder: str, rank: int, runtime: Runtime) -> None:
        super().__init__()
        self.name, self.runtime = name_or_folder, runtime
        self.network, tokenizer = load_pretrained(name_or_folder, AutoModelForSeq2SeqLM, runtime.dtype)
        if runtime.device.type == "cpu":
            self.network.set_attn_implementation("eager")  # for texts this short, the fused kernel is the slower
        self.vocabulary = Vocabulary(tokenizer)
        output_layer = self.network.get_output_embeddings()
        self.width: int = output_layer.in_features
        self.start_id: int = self.network.config.decoder_start_token_id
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

    @property
    def fingerprint(self) -> str:
        """Tells a copy of one model from another model of its shape, in fp32 and bf16 alike."""
        weights = self.network.get_input_embeddings().weight[-1].bfloat16()
        return hashlib.sha256(repr(weights.tolist()).encode()).hexdigest()[:16]

    @property
    def decoder_layers(self) -> nn.ModuleList:
        return next(module for module in self.network.get_decoder().modules() if isinstance(module, nn.ModuleList))

    def encode(self, tokens: Tensor) -> Tensor:
        """States `[B, P, H]` of padded tokens."""
        encoder = self.network.get_encoder()
        return encoder(input_ids=tokens.clamp(min=0), attention_mask=tokens != PADDING).last_hidden_state

    @torch.no_grad()
    def answer_losses(self, question: str, answers: Sequence[str]) -> list[float]:
        """Each answer's negative log-likelihood with no plan. An instruction-tuned backbone still answers questions."""
        hidden, device = self.vocabulary.hidden_in(question), self.runtime.device
        targets = padded([self.vocabulary.encode(answer, hidden) for answer in answers]).to(device)
        inputs = pad(targets[:, :-1].clamp(min=0), (1, 0), value=self.start_id)
        with self.runtime.autocast():
            states = self.encode(padded([self.vocabulary.encode(question, hidden)]).to(device))
            output = self.network(encoder_outputs=(states.expand(len(answers), -1, -1),), decoder_input_ids=inputs)
        return cross_entropy(output.logits.float().mT, targets, ignore_index=PADDING, reduction="none").sum(1).tolist()

    def merge_adapters(self) -> None:
        """Make ready for generation. The backbone no longer trains afterwards."""
        for module in self.network.modules():
            if isinstance(module, LoraLayer) and not module.merged:
                module.merge()


def padded(rows: Sequence[Sequence[int]], value: int = PADDING) -> Tensor:
    return pad_sequence([torch.tensor(row, dtype=torch.long) for row in rows], batch_first=True, padding_value=value)
