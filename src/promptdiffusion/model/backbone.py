"""What the default model needs of a pretrained encoder-decoder, whichever runtime runs it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from promptdiffusion.model.runtime import Runtime
from promptdiffusion.model.vocabulary import Vocabulary

PADDING = -1
NUDGE_SCALE = 0.1  # so that early updates do not swamp the backbone's own states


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


class Attended(NamedTuple):
    """What the decoder attends to."""

    soft_tokens: Tensor  # [B, K, H]; they differ between the drafts of one prompt
    states: Tensor  # [B, P, H]
    mask: Tensor  # [B, P]


class Nudges(NamedTuple):
    """Each is added to a state, at `NUDGE_SCALE` times that state's own size."""

    for_layers: Tensor  # [B, T, H]
    gains: Tensor  # [layers, H]
    for_output: Tensor  # [B, T, H]


class Scores(NamedTuple):
    logits: Tensor  # [B, T, vocabulary]
    states: Tensor  # [B, T, H], from which they were made


class Decoding(Protocol):
    """Texts that are being written, a row for each. It starts with one row for each row of what it attends to."""

    def step(self, tokens: Tensor, nudges: Nudges) -> Scores: ...

    def keep(self, parents: Sequence[int]) -> None:
        """Go on with these rows, some of which may be there twice."""


class Backbone(nn.Module, ABC):
    name: str
    runtime: Runtime
    vocabulary: Vocabulary
    width: int
    depth: int  # of the decoder
    start_id: int
    fingerprint: str  # tells a copy of one model from another model of its shape

    @abstractmethod
    def encode(self, tokens: Tensor) -> Tensor:
        """States `[B, P, H]` of padded tokens."""

    @abstractmethod
    def scores(self, tokens: Tensor, attended: Attended, nudges: Nudges) -> Scores:
        """Of the token after each of these padded ones."""

    @abstractmethod
    def begin(self, attended: Attended) -> Decoding: ...

    def merge_adapters(self) -> None:
        """Make ready for generation. The backbone no longer trains afterwards."""


def padded(rows: Sequence[Sequence[int]], value: int = PADDING) -> Tensor:
    return pad_sequence([torch.tensor(row, dtype=torch.long) for row in rows], batch_first=True, padding_value=value)


def size_of(states: Tensor) -> Tensor:
    """Backbones, and the layers of one, differ a thousandfold in the scale of their states."""
    return states.detach().float().square().mean(-1, keepdim=True).sqrt()
