"""A pretrained model, fine-tuned to write the text straight after a prompt that states the control."""

import random
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear, one_hot
from torch.nn.utils.rnn import pad_sequence
from torch.optim import Optimizer
from transformers import GenerationConfig

from promptdiffusion.paper.prompt import clause
from promptdiffusion.request import POS_TAGS
from promptdiffusion.research.baselines.draws import Draws
from promptdiffusion.research.baselines.goals import Goal
from promptdiffusion.research.baselines.rival import Rival, Stage
from promptdiffusion.research.baselines.texts import TaggedText
from promptdiffusion.settings import Sampling
from promptdiffusion.training.batches import MixedOrder

IGNORED = -100
SHARES = {"attribute": 0.2, "pos": 0.55, "length": 0.25}  # of the steps; copying a value is learnt soonest
# One token each, so that the n-th tag stands at the n-th place.
_TAG_WORDS = "adjective prep adv auxiliary conjunction article oh noun number particle pronoun name mark clause symbol"
_TAG_NAMES = dict(zip(POS_TAGS, [*_TAG_WORDS.split(), "verb", "other"], strict=True))


class Pair(NamedTuple):
    prompt: list[int]
    text: list[int]  # ends in the end marker


class Shortlist(nn.Module):
    """The pretrained output layer, cut to the tokens of the training texts. In full it would take half the time."""

    is_listed: Tensor

    def __init__(self, embeddings: Tensor) -> None:
        super().__init__()
        self._embeddings = embeddings.data
        self.bias = nn.Parameter(torch.zeros(len(embeddings)))
        self.register_buffer("is_listed", torch.zeros(len(embeddings), dtype=torch.bool))

    def loss(self, states: Tensor, targets: Tensor) -> Tensor:
        counted = targets != IGNORED
        return cross_entropy(self._listed_logits(states[counted]), (self.is_listed.cumsum(0) - 1)[targets[counted]])

    def forward(self, states: Tensor) -> Tensor:
        listed = self._listed_logits(states)
        logits = listed.new_full((*states.shape[:-1], len(self.is_listed)), -torch.inf)
        return logits.index_copy_(-1, self.is_listed.nonzero()[:, 0], listed)

    def _listed_logits(self, states: Tensor) -> Tensor:
        return linear(states, self._rows).float() + self.bias[self.is_listed]

    @cached_property
    def _rows(self) -> Tensor:
        """Centred: GPT-2's logits lie near -100, too coarse a place in bf16."""
        rows = self._embeddings[self.is_listed]
        return rows - rows.mean(0)


class FineTuned(Rival):
    learning_rate: ClassVar[float]
    min_p: ClassVar[float] = 0.0  # a sampled token is at least this likely, relative to the likeliest
    model: Any
    tokenizer: Any

    def states(self, pairs: Sequence[Pair]) -> tuple[Tensor, Tensor]:
        """The last layer's states `[B, T, H]`, and the token `[B, T]` that each should predict."""
        raise NotImplementedError

    def opening(self, prompts: Sequence[list[int]]) -> tuple[dict[str, Tensor], int]:
        """The inputs to `generate`, and how many tokens of its output come before the text."""
        raise NotImplementedError

    def fit(self, texts: Sequence[TaggedText]) -> None:
        used = {token for row in self._tokenize([text.source.text for text in texts]) for token in row}
        self.model.lm_head.is_listed[[*used, self.tokenizer.eos_token_id]] = True

    def stages(self, texts: Sequence[TaggedText], seed: int) -> list[Stage]:
        rng, groups = random.Random(seed), []
        for kind in self.config.steering:
            own = [text for text in texts if text.source.stated or kind != "attribute"]
            prompts = self._tokenize([prompt_of(Goal.met_by(text, kind, rng)) for text in own])
            rows = self._tokenize([text.source.text for text in own])
            pairs = [Pair(p, [*row, self.tokenizer.eos_token_id]) for p, row in zip(prompts, rows, strict=True)]
            groups.append((pairs, [len(pair.prompt) + len(pair.text) for pair in pairs], SHARES[kind]))
        order = MixedOrder(groups, self.config.shape.batch_tokens, seed)
        return [Stage("model", 1.0, order, lambda pairs, _: self.model.lm_head.loss(*self.states(pairs)), self._adam)]

    def write_alike(self, goals: Sequence[Goal], seeds: Sequence[int], sampling: Sampling) -> list[str]:
        if sampling.temperature:
            return self._generate(goals, 1, [_Sampler(Draws(seeds), sampling.temperature, self.min_p)])
        distinct = list(dict.fromkeys(goals))  # a search gives one text for a goal, whatever the seed
        found = dict(zip(distinct, self._generate(distinct, sampling.beams, []), strict=True))
        return [found[goal] for goal in goals]

    def padded(self, rows: Sequence[list[int]], filler: int, side: str = "right") -> Tensor:
        return pad_sequence([torch.tensor(row) for row in rows], True, filler, side).to(self.runtime.device)

    def _generate(self, goals: Sequence[Goal], beams: int, processors: list["_Sampler"]) -> list[str]:
        inputs, skipped = self.opening(self._tokenize([prompt_of(goal) for goal in goals]))
        end = self.tokenizer.eos_token_id
        # In place of the checkpoint's own defaults: BART's would ban repeats and stop at 20 tokens.
        self.model.generation_config = GenerationConfig(
            num_beams=beams,
            max_new_tokens=self.config.shape.positions * 3 // 2,
            eos_token_id=end,
            pad_token_id=end,
            decoder_start_token_id=end,
        )
        rows = self.model.generate(**inputs, logits_processor=processors)[:, skipped:]
        texts = self.tokenizer.batch_decode(rows, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        return [" ".join(text.split()) for text in texts]

    def _tokenize(self, texts: list[str]) -> list[list[int]]:
        spaced = [" " + text for text in texts]
        return self.tokenizer(spaced, add_special_tokens=False, split_special_tokens=True).input_ids

    def _adam(self, module: nn.Module) -> list[Optimizer]:
        weights = [weight for weight in module.parameters() if weight.requires_grad]
        return [torch.optim.AdamW(weights, lr=self.learning_rate, betas=(0.9, 0.99), weight_decay=0.0, fused=True)]


class _Sampler:
    """A logits processor that leaves only the token it drew: `generate`'s own sampling has one seed a batch."""

    def __init__(self, draws: Draws, temperature: float, min_p: float) -> None:
        self._draws, self._temperature, self._floor = draws, temperature, torch.tensor(min_p).log()

    def __call__(self, _: Tensor, logits: Tensor) -> Tensor:
        logits = logits / self._temperature
        logits = logits.masked_fill(logits < logits.amax(-1, keepdim=True) + self._floor, -torch.inf)
        return one_hot(self._draws.choose(logits), logits.shape[-1]).to(logits)


def prompt_of(goal: Goal) -> str:
    if goal.kind == "pos":
        return " ".join(_TAG_NAMES[tag] for tag in goal.tags)
    return clause("words", str(goal.words)) if goal.kind == "length" else clause(*goal.attribute)
