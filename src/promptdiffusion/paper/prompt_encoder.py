"""Prompts through BART's frozen encoder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from promptdiffusion.model.batching import group_by_length
from promptdiffusion.paper.codec import Codec
from promptdiffusion.paper.prompt import Prompt

PADDING, BLANK, CLAUSE, EXAMPLE, LIKE = ROLES = range(5)
BATCH_TOKENS = 768


@dataclass(frozen=True)
class EncodedPrompts:
    states: Tensor  # [B, P, H]
    roles: Tensor  # [B, P]
    examples: Tensor  # [B, E, K, D]: each example's plan; zero on padding
    like: Tensor  # [B, K, D]: the plan of the text to resemble; zero where there is none
    tags: Tensor  # [B, words, H]; zero where no tag is asked for
    word_count: Tensor  # [B]; zero where length is free


class PromptEncoder:
    """Each piece is encoded alone and cached: a clause or a tag as its mean state, a text as its plan.

    With `joined`, clauses, texts and blank are encoded afresh as one string, as in the paper.
    """

    def __init__(self, codec: Codec, *, joined: bool, known_plans: Mapping[str, Tensor] | None = None) -> None:
        self._encoder, self._config, self._backbone = codec.encoder, codec.config, codec.decoder.backbone
        self._joined, self._known_plans = joined, known_plans or {}
        self._blank = self._backbone.encode([[self._backbone.tokenizer.mask_token_id]])[0][0]
        self.embed = lru_cache(maxsize=4096)(self._embed)
        self._fresh_plan = lru_cache(maxsize=4096)(self._plan)

    def __call__(self, prompts: Sequence[Prompt]) -> EncodedPrompts:
        device = self._backbone.runtime.device
        states, roles = self._as_one_string(prompts) if self._joined else self._piece_by_piece(prompts)
        no_tags = self._blank.new_zeros(0, len(self._blank))
        tags = [torch.stack([*map(self.embed, prompt.tags)]) if prompt.tags else no_tags for prompt in prompts]
        most = max(len(prompt.examples) for prompt in prompts)
        plans = self._blank.new_zeros(len(prompts), 1 + most, self._config.plan_vectors, self._config.latent_width)
        for row, prompt in enumerate(() if self._joined else prompts):
            for place, text in enumerate((prompt.like, *prompt.examples)):
                if text:
                    plans[row, place] = self._known_plans[text] if text in self._known_plans else self._fresh_plan(text)
        return EncodedPrompts(
            pad_sequence(states, batch_first=True),
            pad_sequence([torch.tensor(row) for row in roles], batch_first=True).to(device),
            plans[:, 1:],
            plans[:, 0],
            pad_sequence(tags, batch_first=True),
            torch.tensor([prompt.word_count for prompt in prompts], device=device),
        )

    def _tokenize(self, text: str) -> list[int]:
        return self._backbone.tokenize([text])[0][: self._config.max_tokens]

    def _embed(self, text: str) -> Tensor:
        return self._backbone.encode([self._tokenize(text)])[0].mean(0)

    @torch.no_grad()
    def _plan(self, text: str) -> Tensor:
        return self._encoder.plan(*self._encoder.read([text]))[0]

    def _piece_by_piece(self, prompts: Sequence[Prompt]) -> tuple[list[Tensor], list[list[int]]]:
        states = [torch.stack([*map(self.embed, prompt.clauses), self._blank]) for prompt in prompts]
        return states, [[CLAUSE] * len(prompt.clauses) + [BLANK] for prompt in prompts]

    def _as_one_string(self, prompts: Sequence[Prompt]) -> tuple[list[Tensor], list[list[int]]]:
        ids, roles = [], []
        for prompt in prompts:
            clauses = [token for text in prompt.clauses for token in self._tokenize(text + ".")]
            examples = [token for text in prompt.examples for token in self._tokenize(text)]
            like = self._tokenize(prompt.like) if prompt.like else []
            ids.append([*clauses, *examples, *like, self._backbone.tokenizer.mask_token_id])
            roles.append([CLAUSE] * len(clauses) + [EXAMPLE] * len(examples) + [LIKE] * len(like) + [BLANK])
        states: dict[int, Tensor] = {}
        for batch in group_by_length(range(len(ids)), [len(row) for row in ids], BATCH_TOKENS):
            states |= zip(batch, self._backbone.encode([ids[index] for index in batch]), strict=True)
        return [states[index] for index in range(len(ids))], roles
