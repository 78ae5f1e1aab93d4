"""Prompts through BART's frozen encoder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from promptdiffusion.models.backbone import Backbone
from promptdiffusion.prompts.prompt import Prompt

PADDING, BLANK, CLAUSE, EXAMPLE = ROLES = range(4)


@dataclass(frozen=True)
class EncodedPrompts:
    states: Tensor  # [B, P, H]
    roles: Tensor  # [B, P]
    tags: Tensor  # [B, words, H]; zero where no tag is asked for
    word_count: Tensor  # [B]; zero where length is free


class PromptEncoder:
    """Each clause, example and tag is encoded alone, as its mean state, and cached.

    With `joined`, clauses, examples and blank are encoded afresh as one string, as in the paper.
    """

    def __init__(
        self, backbone: Backbone, max_tokens: int, *, joined: bool, known: Mapping[str, Tensor] | None = None
    ) -> None:
        self._backbone, self._max_tokens, self._joined = backbone, max_tokens, joined
        self._known = known or {}
        self._blank = backbone.encode([[backbone.tokenizer.mask_token_id]])[0][0]
        self.embed = lru_cache(maxsize=4096)(self._embed)

    def __call__(self, prompts: Sequence[Prompt]) -> EncodedPrompts:
        device = self._backbone.runtime.device
        states, roles = self._as_one_string(prompts) if self._joined else self._piece_by_piece(prompts)
        no_tags = self._blank.new_zeros(0, len(self._blank))
        tags = [torch.stack([*map(self.embed, prompt.tags)]) if prompt.tags else no_tags for prompt in prompts]
        return EncodedPrompts(
            pad_sequence(states, batch_first=True),
            pad_sequence([torch.tensor(row) for row in roles], batch_first=True).to(device),
            pad_sequence(tags, batch_first=True),
            torch.tensor([prompt.word_count for prompt in prompts], device=device),
        )

    def _tokenize(self, text: str) -> list[int]:
        return self._backbone.tokenize([text])[0][: self._max_tokens]

    def _embed(self, text: str) -> Tensor:
        return self._known[text] if text in self._known else self._backbone.encode([self._tokenize(text)])[0].mean(0)

    def _piece_by_piece(self, prompts: Sequence[Prompt]) -> tuple[list[Tensor], list[list[int]]]:
        states = [torch.stack([*map(self.embed, p.clauses + p.examples), self._blank]) for p in prompts]
        return states, [[CLAUSE] * len(p.clauses) + [EXAMPLE] * len(p.examples) + [BLANK] for p in prompts]

    def _as_one_string(self, prompts: Sequence[Prompt]) -> tuple[list[Tensor], list[list[int]]]:
        ids, roles = [], []
        for prompt in prompts:
            clauses = [token for text in prompt.clauses for token in self._tokenize(text + ".")]
            examples = [token for text in prompt.examples for token in self._tokenize(text)]
            ids.append([*clauses, *examples, self._backbone.tokenizer.mask_token_id])
            roles.append([CLAUSE] * len(clauses) + [EXAMPLE] * len(examples) + [BLANK])
        return self._backbone.encode(ids), roles
