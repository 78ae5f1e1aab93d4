"""A word-level language model that knows no control, and is steered as it writes. PPLM and FUDGE build on it."""

from collections.abc import Callable, Sequence
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear

from promptdiffusion.model.runtime import Runtime
from promptdiffusion.research.baselines.config import RivalConfig
from promptdiffusion.research.baselines.draws import Draws
from promptdiffusion.research.baselines.goals import Goal
from promptdiffusion.research.baselines.rival import Loss, Rival, Stage
from promptdiffusion.research.baselines.texts import TaggedText
from promptdiffusion.research.baselines.transformer import Cache, Transformer
from promptdiffusion.research.baselines.vocabulary import END, PAD, Vocabulary
from promptdiffusion.settings import Sampling

BEST_WORDS = 10  # both methods sample among these
LANGUAGE_MODEL_SHARE = 0.8

Scorer = Callable[[Tensor], Tensor]  # called with each word `[B]` in turn, it scores the next `[B, V]`


class WordModel(nn.Module):
    def __init__(self, vocabulary: Vocabulary, width: int, layers: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary.size, width)
        self.transformer = Transformer(width, layers, causal=True)
        self.bias = nn.Parameter(torch.zeros(vocabulary.size))
        nn.init.normal_(self.embedding.weight, std=0.1)
        self._markers = [number for number in range(vocabulary.first_word) if number != END]

    def forward(self, words: Tensor, cache: Cache | None = None) -> tuple[Tensor, Cache]:
        return self.transformer(self.embedding(words), cache)

    def head(self, states: Tensor) -> Tensor:
        """Tied to the embeddings, as GPT-2's is. PPLM needs it: a state pushed towards a word then predicts it."""
        return linear(states, self.embedding.weight, self.bias)

    def next_word(self, states: Tensor) -> Tensor:
        """Log-probabilities `[B, V]`, with next to none for a marker or the unknown word."""
        markers = torch.tensor(self._markers, device=states.device)
        return self.head(states[:, -1]).float().index_fill(-1, markers, -1e9).log_softmax(-1)


class Steered(Rival):
    classifier_rate: ClassVar[float]

    def __init__(self, config: RivalConfig, runtime: Runtime) -> None:
        super().__init__(config, runtime)
        self.language_model = WordModel(self.vocabulary, config.shape.width, config.shape.layers)

    def classifier_loss(self, texts: list[TaggedText], words: Tensor) -> Tensor:
        raise NotImplementedError

    def scorer(self, goals: Sequence[Goal], sampling: Sampling) -> Scorer:
        raise NotImplementedError

    def stages(self, texts: Sequence[TaggedText], seed: int) -> list[Stage]:
        def with_words(loss: Callable[[list[TaggedText], Tensor], Tensor]) -> Loss:
            return lambda batch, _: loss(batch, self.vocabulary.encode(batch).to(self.runtime.device))

        share, rate = LANGUAGE_MODEL_SHARE, self.classifier_rate
        return [
            self.stage("language_model", share, with_words(self._language_loss), texts, seed, 2e-3),
            self.stage("classifier", 1 - share, with_words(self.classifier_loss), texts, seed, rate),
        ]

    def write_alike(self, goals: Sequence[Goal], seeds: Sequence[int], sampling: Sampling) -> list[str]:
        score, draws = self.scorer(goals, sampling), Draws(seeds)
        rows = torch.tensor([[self.vocabulary.starts[goal.domain]] for goal in goals], device=self.runtime.device)
        while rows.shape[1] < self.config.shape.positions and not (has_ended := (rows == END).any(1)).all():
            words = draws.choose_among_best(score(rows[:, -1]), BEST_WORDS)
            rows = torch.cat([rows, words.masked_fill(has_ended, PAD)[:, None]], 1)
        return self.vocabulary.decode(rows)

    def _language_loss(self, _: list[TaggedText], words: Tensor) -> Tensor:
        logits = self.language_model.head(self.language_model(words[:, :-1])[0])
        return cross_entropy(logits.flatten(0, 1), words[:, 1:].flatten(), ignore_index=PAD)
