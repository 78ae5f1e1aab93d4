"""How the backbone's decoder is told of the plan, the words left and the tags to come, beside the prompt."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, silu

from promptdiffusion.model.backbone import Attended, Backbone, EncodedPrompts, Nudges, Scores, padded, size_of
from promptdiffusion.model.config import Shape
from promptdiffusion.model.layers import mlp, normalise, waves, zeroed
from promptdiffusion.model.vocabulary import PLACEHOLDERS
from promptdiffusion.request import POS_TAGS, Request

PLAN_LOG_SNR = (-4.0, 4.0)  # the range that it is trained on
NO_PLAN = -10.0  # the log SNR of a plan that is withheld
TAGS_AHEAD = 6  # the word being written and the next five
MOST_LEFT = 96
_ALL = slice(None)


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

    attended: Attended
    plan: Tensor  # [B, 1, D + 32]: the noisy plan and its level
    form: Form


class Decoder(nn.Module):
    """The plan becomes soft tokens before the prompt's states. Length and tags only work as a nudge to every layer."""

    def __init__(self, shape: Shape, backbone: Backbone, plan_width: int) -> None:
        super().__init__()
        width = shape.reader_width
        self._scores, self._first_placeholder = backbone.scores, backbone.vocabulary.first_placeholder
        self.to_tokens = nn.Linear(plan_width + 32, shape.plan_tokens * backbone.width)
        self.read_plan = nn.Linear(plan_width + 32, width)
        self.read_countdown = nn.Embedding(MOST_LEFT + 3, width)
        self.read_tags = nn.Embedding(TAGS_AHEAD * (len(POS_TAGS) + 1), width)
        self.mix = mlp(width, 2 * width, width)
        self.to_nudges = zeroed(nn.Linear(width, 2 * backbone.width, bias=False))
        self.to_leaning = zeroed(nn.Linear(plan_width + 32, backbone.width, bias=False))
        self.gains = nn.Parameter(torch.ones(backbone.depth, backbone.width))
        self.to_placeholders = zeroed(nn.Linear(backbone.width, PLACEHOLDERS))
        nn.init.normal_(self.read_tags.weight, std=0.5)

    def read(self, prompts: EncodedPrompts, z_t: Tensor, log_snr: Tensor, form: Form) -> Memory:
        """`z_t` is the plan `[B, 1, D]` under the noise of `log_snr`, which says how closely to follow it."""
        plan = torch.cat([z_t * (log_snr > NO_PLAN)[:, None, None], waves(log_snr)[:, None]], -1)
        tokens = self.to_tokens(plan).view(len(plan), -1, prompts.states.shape[-1]) * size_of(prompts.states[:, :1])
        return Memory(Attended(tokens, prompts.states, prompts.roles != 0), plan, form.to(plan.device))

    def forward(self, tokens: Tensor, words: Tensor, memory: Memory) -> Tensor:
        """The logits after each of the padded `tokens` `[B, T]`, with `words` begun up to each."""
        return self.logits(self._scores(tokens, memory.attended, self.nudges(words, memory)))

    def nudges(self, words: Tensor, memory: Memory, rows: Tensor | slice = _ALL) -> Nudges:
        """`rows` are those of the memory that the rows of `words` belong to."""
        plan, count, tags = memory.plan[rows], memory.form.word_count[rows, None], pad(memory.form.tags[rows], (1, 1))
        countdown = ((count - words).clamp(-1, MOST_LEFT) + 2) * (count > 0)
        ahead = torch.arange(TAGS_AHEAD, device=words.device)
        coming = tags.gather(1, (words[..., None] + ahead).clamp(max=tags.shape[1] - 1).flatten(1))
        coming = coming.view(*words.shape, -1) + ahead * (len(POS_TAGS) + 1)
        signal = self.read_plan(plan) + self.read_countdown(countdown) + self.read_tags(coming).sum(2)
        for_layers, for_output = self.to_nudges(silu(normalise(signal + self.mix(signal)))).chunk(2, -1)
        return Nudges(for_layers, self.gains, for_output + self.to_leaning(plan))

    def logits(self, scores: Scores) -> Tensor:
        """With those of the placeholders, which the backbone was never taught to write."""
        logits, first = scores.logits, self._first_placeholder
        logits[..., first : first + PLACEHOLDERS] += self.to_placeholders(normalise(scores.states)).to(logits)
        return logits
