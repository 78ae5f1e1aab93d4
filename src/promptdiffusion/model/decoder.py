"""How the backbone's decoder is told of the plan, the words left and the tags to come, beside the prompt."""

from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, silu

from promptdiffusion.model.backbone import Backbone, EncodedPrompts, padded
from promptdiffusion.model.config import Shape
from promptdiffusion.model.layers import mlp, normalise, waves, zeroed
from promptdiffusion.model.vocabulary import PLACEHOLDERS
from promptdiffusion.request import POS_TAGS, Request

PLAN_LOG_SNR = (-4.0, 4.0)  # the range that it is trained on
NO_PLAN = -10.0  # the log SNR of a plan that is withheld
TAGS_AHEAD = 6  # the word being written and the next five
MOST_LEFT = 96
NUDGE_SCALE = 0.1  # so that early updates do not swamp the backbone's own states

# What the hooks add in this thread's pass: one nudge for the layers and one for the output.
_nudges: ContextVar[tuple[Tensor, Tensor] | None] = ContextVar("nudges", default=None)


@dataclass(frozen=True)
class Form:
    """The length and tags that each text must have."""

    word_count: Tensor  # [B]; zero where length is free
    tags: Tensor  # [B, words]: one more than each tag's index; zero where it is free

    @classmethod
    def of(cls, requests: Sequence[Request]) -> "Form":
        tags = [[POS_TAGS.index(tag) + 1 for tag in request.pos or ()] for request in requests]
        return cls(torch.tensor([request.word_count or 0 for request in requests]), padded(tags, 0))

    def to(self, device: torch.device) -> "Form":
        return Form(self.word_count.to(device), self.tags.to(device))


@dataclass(frozen=True)
class Memory:
    """All that the decoder is told of a batch."""

    states: Tensor  # [B, plan tokens + P, H]
    mask: Tensor
    plan: Tensor  # [B, 1, D + 32]: the noisy plan and its level
    form: Form

    def select(self, rows: Tensor) -> "Memory":
        form = Form(self.form.word_count[rows], self.form.tags[rows])
        return Memory(self.states[rows], self.mask[rows], self.plan[rows], form)


class Decoder(nn.Module):
    """The plan becomes soft tokens before the prompt's states. Length and tags only work as a nudge to every layer."""

    def __init__(self, shape: Shape, backbone: Backbone, plan_width: int) -> None:
        super().__init__()
        width, layers = shape.reader_width, backbone.decoder_layers
        self._run, self._first_placeholder = backbone.network.forward, backbone.vocabulary.first_placeholder
        self.to_tokens = nn.Linear(plan_width + 32, shape.plan_tokens * backbone.width)
        self.read_plan = nn.Linear(plan_width + 32, width)
        self.read_countdown = nn.Embedding(MOST_LEFT + 3, width)
        self.read_tags = nn.Embedding(TAGS_AHEAD * (len(POS_TAGS) + 1), width)
        self.mix = mlp(width, 2 * width, width)
        self.to_nudges = zeroed(nn.Linear(width, 2 * backbone.width, bias=False))
        self.to_leaning = zeroed(nn.Linear(plan_width + 32, backbone.width, bias=False))
        self.gains = nn.Parameter(torch.ones(len(layers), backbone.width))
        self.to_placeholders = zeroed(nn.Linear(backbone.width, PLACEHOLDERS))
        nn.init.normal_(self.read_tags.weight, std=0.5)
        for index, layer in enumerate(layers):
            layer.register_forward_pre_hook(partial(self._nudge_layer, index))
        backbone.network.get_output_embeddings().register_forward_pre_hook(self._nudge_output)
        backbone.network.get_output_embeddings().register_forward_hook(self._score_placeholders)

    def read(self, prompts: EncodedPrompts, z_t: Tensor, log_snr: Tensor, form: Form) -> Memory:
        """`z_t` is the plan `[B, 1, D]` under the noise of `log_snr`, which says how closely to follow it."""
        plan = torch.cat([z_t * (log_snr > NO_PLAN)[:, None, None], waves(log_snr)[:, None]], -1)
        tokens = self.to_tokens(plan).view(len(plan), -1, prompts.states.shape[-1]) * _size(prompts.states[:, :1])
        states = torch.cat([tokens.to(prompts.states), prompts.states], 1)
        return Memory(states, pad(prompts.roles != 0, (tokens.shape[1], 0), value=True), plan, form.to(plan.device))

    def forward(self, tokens: Tensor, words: Tensor, memory: Memory, cache: Any = None, *, keep: bool = False) -> Any:
        """The backbone's output for `tokens` `[B, T]`, with `words` begun up to each. `keep` asks for its cache."""
        count, tags = memory.form.word_count[:, None], pad(memory.form.tags, (1, 1))
        countdown = ((count - words).clamp(-1, MOST_LEFT) + 2) * (count > 0)
        ahead = torch.arange(TAGS_AHEAD, device=words.device)
        coming = tags.gather(1, (words[..., None] + ahead).clamp(max=tags.shape[1] - 1).flatten(1))
        coming = coming.view(*words.shape, -1) + ahead * (len(POS_TAGS) + 1)
        signal = self.read_plan(memory.plan) + self.read_countdown(countdown) + self.read_tags(coming).sum(2)
        for_layers, for_output = self.to_nudges(silu(normalise(signal + self.mix(signal)))).chunk(2, -1)
        given = _nudges.set((for_layers, for_output + self.to_leaning(memory.plan)))
        try:
            return self._run(
                encoder_outputs=(memory.states,),
                attention_mask=memory.mask,
                decoder_input_ids=tokens,
                cache=cache,
                use_cache=keep,
            )
        finally:
            _nudges.reset(given)

    def _nudge_layer(self, index: int, _: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        nudges = _nudges.get()  # there are none when the backbone is run alone
        return (_nudged(inputs[0], nudges[0] * self.gains[index]), *inputs[1:]) if nudges else inputs

    def _nudge_output(self, _: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
        return _nudged(inputs[0], nudges[1]) if (nudges := _nudges.get()) else inputs[0]

    def _score_placeholders(self, _: nn.Module, inputs: tuple[Tensor, ...], logits: Tensor) -> None:
        """The backbone was never taught to write these tokens."""
        first = self._first_placeholder
        logits[..., first : first + PLACEHOLDERS] += self.to_placeholders(normalise(inputs[0])).to(logits)


def _nudged(hidden: Tensor, nudge: Tensor) -> Tensor:
    return hidden + (NUDGE_SCALE * _size(hidden) * nudge).to(hidden)


def _size(states: Tensor) -> Tensor:
    """Backbones, and the layers of one, differ a thousandfold in the scale of their states."""
    return states.detach().float().square().mean(-1, keepdim=True).sqrt()
